package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"

	"caudal/internal/storage/vfs"
)

const (
	// blockSize aligns rounds, so that a torn write cannot reach into the round before it.
	blockSize = vfs.BlockSize

	magic   = "CDLJ"
	version = 1

	versionAt    = 4
	saltAt       = 8
	numberAt     = 16
	lengthAt     = 24
	payloadCRCAt = 28
	headerCRCAt  = 32
	headerSize   = 36
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seed is the secret from which each generation's salt follows. A client never
// learns it, so no event can pass for a round.
type Seed [16]byte

// NewSeed is for a new journal.
func NewSeed() (seed Seed) {
	_, _ = rand.Read(seed[:]) // It never fails.
	return seed
}

func (s Seed) salt(generation uint64) uint64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(s[:], generation))
	return binary.BigEndian.Uint64(sum[:])
}

// NewRound starts a round in the space of buf, which may be nil. The caller
// appends the payload to the result and passes that to Write.
func NewRound(buf []byte) []byte {
	return append(buf[:0], make([]byte, headerSize)...)
}

// frame fills in the header and pads the round to whole blocks.
func frame(round []byte, salt, number uint64) []byte {
	payload := round[headerSize:]
	copy(round, magic)
	binary.BigEndian.PutUint32(round[versionAt:], version)
	binary.BigEndian.PutUint64(round[saltAt:], salt)
	binary.BigEndian.PutUint64(round[numberAt:], number)
	binary.BigEndian.PutUint32(round[lengthAt:], uint32(len(payload)))
	binary.BigEndian.PutUint32(round[payloadCRCAt:], crc32.Checksum(payload, castagnoli))
	binary.BigEndian.PutUint32(round[headerCRCAt:], crc32.Checksum(round[:headerCRCAt], castagnoli))
	return append(round, make([]byte, framedSize(len(payload))-int64(len(round)))...)
}

func framedSize(payload int) int64 {
	return (int64(headerSize+payload) + blockSize - 1) / blockSize * blockSize
}

type header struct {
	version uint32
	number  uint64
	length  int
	crc     uint32
}

// parseHeader reports whether block starts a round of the generation with this salt.
func parseHeader(block []byte, salt uint64) (header, bool) {
	if string(block[:versionAt]) != magic ||
		binary.BigEndian.Uint64(block[saltAt:]) != salt ||
		binary.BigEndian.Uint32(block[headerCRCAt:]) != crc32.Checksum(block[:headerCRCAt], castagnoli) {
		return header{}, false
	}
	return header{
		version: binary.BigEndian.Uint32(block[versionAt:]),
		number:  binary.BigEndian.Uint64(block[numberAt:]),
		length:  int(binary.BigEndian.Uint32(block[lengthAt:])),
		crc:     binary.BigEndian.Uint32(block[payloadCRCAt:]),
	}, true
}
