package access

import "caudal/internal/cluster"

// OperatorSubject is the operator, as the audit log names it.
const OperatorSubject = "Operator"

// Trusted returns a principal with every right for as long as the namespace lasts.
func Trusted(n *cluster.Namespace, subject string) Principal {
	return Principal{Namespace: n.Name, Name: subject, subject: subject, trustedIn: n}
}
