package amqptype

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"strings"
	"testing"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

// One value of each encoding in section 1.6 of the standard.
var wellFormed = map[string]Kind{
	"40": Null, "41": Bool, "42": Bool, "56 01": Bool,
	"50 ff": Unsigned, "60 ffff": Unsigned, "43": Unsigned, "52 01": Unsigned, "70 00000001": Unsigned,
	"44": Unsigned, "53 01": Unsigned, "80 0000000000000001": Unsigned,
	"51 ff": Signed, "61 ffff": Signed, "54 ff": Signed, "71 ffffffff": Signed, "55 ff": Signed, "81 ffffffffffffffff": Signed,
	"72 3fc00000": Float, "82 3ff8000000000000": Float,
	"74 00000000": Decimal, "84 0000000000000000": Decimal, "94 00000000000000000000000000000000": Decimal,
	"73 000000e9": Char, "83 0000000000000001": Timestamp, "98 000102030405060708090a0b0c0d0e0f": UUID,
	"a0 01 ff": Binary, "b0 00000001 ff": Binary, "a1 02 c3a9": String, "b1 00000000": String, "a3 01 61": Symbol, "b3 00000001 61": Symbol,
	"45": List, "c0 03 02 40 41": List, "d0 00000005 00000001 40": List, "c1 05 02 a1 01 61 40": Map, "d1 00000004 00000000": Map,
	"e0 04 02 50 01 02": Array, "f0 00000007 00000001 a3 01 61": Array, "e0 02 ff 40": Array, "e0 01 00": Array,
	"e0 06 01 00 53 01 50 07": Array, "00 53 70 45": Described, "00 a3 01 61 00 53 01 40": Described,
}

func TestEveryEncodingSplitsWholeOrNotAtAll(t *testing.T) {
	for text, kind := range wellFormed {
		data := unhex(text)
		v, rest, err := Split(append(data, 0xee))
		if err != nil || !bytes.Equal(v, data) || len(rest) != 1 || v.Kind() != kind {
			t.Errorf("%s: got % x of kind %d, %v", text, v, v.Kind(), err)
		}
		for n := range data {
			if _, _, err := Split(data[:n]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%d bytes of %s: %v", n, text, err)
			}
		}
	}
}

func nested(depth int) []byte {
	e := Encoder(nil).Null()
	for range depth {
		outer, list := Encoder(nil).List()
		e = outer.Value(Value(e)).End(list, 1)
	}
	return e
}

func TestLimitsAndFaults(t *testing.T) {
	if _, _, err := Split(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	for name, data := range map[string][]byte{
		"too deep":               nested(MaxDepth + 1),
		"endless descriptors":    make([]byte, 1<<20),
		"described again":        append(bytes.Repeat(unhex("00 44"), MaxDepth+1), codeNull),
		"billions of nulls":      unhex("f0 00000005 ffffffff 40"),
		"billions of items":      unhex("d0 00000005 ffffffff 40"),
		"a size past the end":    unhex("b0 ffffffff 00"),
		"more than it counts":    unhex("c0 03 01 40 40"),
		"a key without a value":  unhex("c1 02 01 40"),
		"a string that is bytes": unhex("a1 01 ff"),
		"no such type":           unhex("57 00"),
	} {
		if _, _, err := Split(data); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNumbersKeepTheirSign(t *testing.T) {
	for text, want := range map[string]int64{"51 80": -128, "50 80": 128, "54 ff": -1, "61 8000": -32768, "43": 0, "81 8000000000000000": math.MinInt64} {
		if got, ok := Value(unhex(text)).Int(); !ok || got != want {
			t.Errorf("%s is %d, want %d", text, got, want)
		}
	}
	if _, ok := Value(Encoder(nil).Ulong(math.MaxUint64)).Int(); ok {
		t.Error("the largest ulong passed for an int64")
	}
}

// No method may panic on what Split has accepted.
func FuzzSplit(f *testing.F) {
	for text := range wellFormed {
		f.Add(unhex(text))
	}
	var walk func(t *testing.T, v Value)
	walk = func(t *testing.T, v Value) {
		if again, rest, err := Split(v); err != nil || len(rest) > 0 || len(again) != len(v) {
			t.Fatalf("% x is not one value: %v", v, err)
		}
		_, _, _, _, _ = v.Text(), v.Bool(), v.Bytes(), v.HasSymbol("a"), v.Get("a")
		v.Int()
		v.Float()
		if descriptor, inner := v.Described(); descriptor != nil {
			walk(t, descriptor)
			walk(t, inner)
		}
		for item, rest := Next(v.Items()); item != nil; item, rest = Next(rest) {
			walk(t, item)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, _, err := Split(data); err == nil {
			walk(t, v)
		}
	})
}
