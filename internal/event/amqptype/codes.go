package amqptype

// Kind is a type, whichever of its encodings a value uses.
type Kind uint8

// The kinds. Unsigned and Signed stand for the four widths of each.
const (
	Invalid Kind = iota
	Null
	Bool
	Unsigned
	Signed
	Float
	Decimal
	Char
	Timestamp
	UUID
	Binary
	String
	Symbol
	List
	Map
	Array
	Described
)

// The format codes of section 1.6.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeArray8     = 0xe0

	// wide turns a code with a one-byte size into the one with four.
	wide = 0x10
)

var kinds = [256]Kind{
	codeDescribed: Described, codeNull: Null,
	codeTrue: Bool, codeFalse: Bool, codeBool: Bool,
	codeUbyte: Unsigned, codeUshort: Unsigned,
	codeUint0: Unsigned, codeSmallUint: Unsigned, codeUint: Unsigned,
	codeUlong0: Unsigned, codeSmallUlong: Unsigned, codeUlong: Unsigned,
	codeByte: Signed, codeShort: Signed, codeSmallInt: Signed, codeInt: Signed, codeSmallLong: Signed, codeLong: Signed,
	codeFloat: Float, codeDouble: Float,
	codeDecimal32: Decimal, codeDecimal64: Decimal, codeDecimal128: Decimal,
	codeChar: Char, codeTimestamp: Timestamp, codeUUID: UUID,
	codeBinary8: Binary, codeBinary8 | wide: Binary,
	codeString8: String, codeString8 | wide: String,
	codeSymbol8: Symbol, codeSymbol8 | wide: Symbol,
	codeList0: List, codeList8: List, codeList8 | wide: List,
	codeMap8: Map, codeMap8 | wide: Map,
	codeArray8: Array, codeArray8 | wide: Array,
}
