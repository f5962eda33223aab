package event

import (
	"encoding/binary"
	"math/bits"
)

// KafkaPartition places a key as Kafka's Java producer does: by MurmurHash2.
func KafkaPartition(key []byte, partitions int) int32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * m
	}
	h = (h ^ h>>13) * m
	return int32((h^h>>15)&0x7fffffff) % int32(partitions)
}

// AzurePartition places a key as the buffered producers of Azure's SDKs do.
func AzurePartition(key []byte, partitions int) int32 {
	p := int32(azureHash(key)) % int32(partitions)
	return max(p, -p)
}

// azureHash folds the two results of Bob Jenkins' lookup3 (hashlittle2, seeds 0) into 16 bits.
func azureHash(key []byte) int16 {
	const b, c = 1, 2 // the names of the state's words, after a
	start := 0xdeadbeef + uint32(len(key))
	s := [3]uint32{start, start, start}
	for len(key) > 0 {
		var block [12]byte
		key = key[copy(block[:], key):]
		for i := range s {
			s[i] += binary.LittleEndian.Uint32(block[4*i:])
		}
		if len(key) > 0 {
			for i, turn := range [...]int{4, 6, 8, 16, 19, 4} {
				x, y, z := &s[i%3], &s[(i+1)%3], &s[(i+2)%3]
				*x = (*x - *z) ^ bits.RotateLeft32(*z, turn)
				*z += *y
			}
			continue
		}
		for i, turn := range [...]int{14, 11, 25, 16, 4, 14, 24} {
			x, y := &s[(i+c)%3], s[(i+b)%3]
			*x = (*x ^ y) - bits.RotateLeft32(y, turn)
		}
	}
	return int16(s[b] ^ s[c])
}
