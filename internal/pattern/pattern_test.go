package pattern

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARepeatCountsAsOftenAsItIsSpeltOut(t *testing.T) {
	repeated := func(letters int) string { return "(?:" + strings.Repeat("a", letters) + "){1000}" }
	_, err := Compile(repeated(60))
	require.NoError(t, err)
	_, err = Compile(repeated(3000))
	require.ErrorContains(t, err, "over 65536 instructions")
	_, err = Compile("(")
	require.ErrorContains(t, err, "missing closing )")
}
