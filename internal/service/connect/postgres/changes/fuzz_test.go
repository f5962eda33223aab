package changes

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzLogData(f *testing.F) {
	f.Add([]byte("I\x00\x00\x00\x01N\x00\x01t\x00\x00\x00\x02ab"))
	f.Add([]byte("R\x00\x00\x00\x01public\x00orders\x00d\x00\x01\x01id\x00\x00\x00\x00\x17\xff\xff\xff\xff"))
	f.Add([]byte("T\x00\x00\x00\x01\x00\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, logged []byte) {
		_, message, err := parseLogData(append(append([]byte{'w'}, make([]byte, 24)...), logged...))
		if err == nil {
			require.EqualValues(t, logged[0], message.Type())
		}
	})
}
