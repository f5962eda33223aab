package access

import (
	"crypto/sha3"
	"fmt"
	"math/big"
	"regexp"

	"caudal/internal/cluster"
)

// Java's admin client, and so kafka-configs, makes a salt of 130 random bits in base 36.
const javaSaltBits = 130

var javaSalt = regexp.MustCompile(`^[0-9a-z]{22,26}$`)

// decoy makes up a credential that no password opens. A challenge shows the salt and
// the iterations, so they are the same on every node and at every attempt, and look
// like those of one of the namespace's real users.
func decoy(view *cluster.View, key cluster.CredentialKey) *cluster.Credential {
	// That id is random, never changes, and is shown to nobody.
	secret := view.Operator().ID
	seed := fmt.Appendf(secret[:], "%q%q%d", key.Namespace, key.User, key.Mechanism)
	random := sha3.SumSHAKE256(seed, len(cluster.ID{})+cluster.MaxSalt)
	lot, random := cluster.ID(random), random[len(cluster.ID{}):]

	none := make([]byte, hashes[key.Mechanism]().Size())
	c := &cluster.Credential{CredentialKey: key, Iterations: cluster.MinIterations, StoredKey: none, ServerKey: none}
	number := new(big.Int).SetBytes(random[:javaSaltBits/8+1])
	c.Salt = number.Rsh(number, 8-javaSaltBits%8).Append(nil, 36)
	if model := view.CredentialNear(key.Namespace, key.Mechanism, lot); model != nil {
		if c.Iterations = model.Iterations; !javaSalt.Match(model.Salt) {
			c.Salt = random[:len(model.Salt)]
		}
	}
	return c
}
