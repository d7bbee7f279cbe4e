# Reads a word, prints it, answers with the next, and then gets 40 bytes from argp, which no MFC takes.
	.globl	_start
_start:
	rdch	$10,$ch29
	stqa	$10,values
	stqa	$10,values+16
	stop	0x2100
	.long	(37 << 24) + request
	ai	$10,$10,1
	wrch	$ch30,$10
	ila	$11,values
	rotqbyi	$12,$4,4
	il	$13,40
	il	$14,0
	il	$15,0x40
	wrch	$ch16,$11
	wrch	$ch17,$4
	wrch	$ch18,$12
	wrch	$ch19,$13
	wrch	$ch20,$14
	wrch	$ch21,$15
	stop	0x2000

	.data
	.balign	16
request:
	.long	format, 0, 0, 0
	.long	values, 0, 0, 0
	.zero	16
values:
	.zero	48
format:
	.asciz	"the word is %d, or %#06lx\n"
