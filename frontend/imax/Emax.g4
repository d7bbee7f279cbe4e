// The statements of an //EMAX5A block, and simple C declarations, after the C preprocessor. Every decision needs one
// token of lookahead, which keeps the parser fast, so operators are listed flat and get their precedence afterwards.
grammar Emax;

item
  : 'for' '(' start=list? ';' expression ';' next=list? ')'
  | 'while' '(' expression ')'
  | NAME '(' start=list? ')' ';'
  | '{' | '}' | ';'
  ;

declaration : TYPE+ declarator (',' declarator)* ';' ;
declarator : (stars+='*' TYPE*)* NAME extent* ('=' initializer)? ;
extent : '[' expression? ']' ;
initializer : expression | '{' initializers? '}' ;
initializers : initializer (',' initializer?)* ;

list : assignment (',' assignment)* ;
assignment : expression ('=' assignment)? ;

expression
  : operand (('*' | '/' | '%' | '+' | '-' | '<<' | '>>' | '<' | '<=' | '>' | '>=' | '==' | '!=' | '&' | '^' | '|'
              | '&&' | '||') operand)* ('?' expression ':' expression)?
  ;

operand
  : (NAME | NUMBER | QUOTED) suffix*
  | ('-' | '+' | '~' | '!' | '&' | '*' | '++' | '--') operand
  | '(' (typeName ')' operand | expression ')' suffix*)
  | 'sizeof' (NAME suffix* | '(' (typeName | expression) ')')
  ;

suffix : '[' expression ']' | '(' list? ')' | ('.' | '->') NAME | '++' | '--' ;
typeName : TYPE (TYPE | NAME | '*')* ;

TYPE
  : 'void' | 'char' | 'short' | 'int' | 'long' | 'signed' | 'unsigned' | 'float' | 'double' | 'const' | 'volatile'
  | 'static' | 'extern' | 'register' | 'inline' | 'typedef' | 'struct' | 'union' | 'enum' | 'size_t'
  | 'Uchar' | 'Ushort' | 'Uint' | 'Ull' | 'Sll' | 'Dll' | 'u'? 'int' ('8' | '16' | '32' | '64' | 'ptr') '_t'
  ;
NAME : [a-zA-Z_$] [a-zA-Z_$0-9]* ;
NUMBER : '.'? [0-9] ([a-zA-Z_0-9.] | [eEpP] [+-])* ;
QUOTED : '"' ('\\' . | ~["\\\n])* '"' | '\'' ('\\' . | ~['\\\n])+ '\'' ;
UPDATE : ([-+*/%&|^] | '<<' | '>>') '=' ;
SPACE : ([ \t\r\n\f] | '#' ~[\n]*)+ -> skip ;
OTHER : . ;
