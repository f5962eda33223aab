package access

import (
	"sync/atomic"

	"caudal/internal/cluster"
)

// OperatorSubject is the operator, as the audit log names it.
const OperatorSubject = "Operator"

// Trusted returns a principal with every right for as long as the namespace lasts, from any address.
func Trusted(n *cluster.Namespace, subject string) Principal {
	return Principal{Namespace: n.Name, Name: subject, subject: subject, in: n, trusted: true, known: new(atomic.Pointer[standing])}
}
