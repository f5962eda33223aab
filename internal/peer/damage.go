package peer

import (
	"errors"

	"caudal/internal/storage/segment"
)

// IsDamage reports an error that names damaged bytes, on this node or on another.
func IsDamage(err error) bool {
	_, here := errors.AsType[*segment.DamageError](err)
	return here || errors.Is(err, ErrDamaged)
}
