/* What `kc cc` finds if the vendor's header is not on the include path: its types. Blocks need nothing more, since kc
   knows the opcodes by name. */
#ifndef UTYPEDEF
#define UTYPEDEF
typedef unsigned char Uchar;
typedef unsigned short Ushort;
typedef unsigned int Uint;
typedef unsigned long long Ull;
typedef long long Sll;
#endif
