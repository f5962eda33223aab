package access

import "strings"

// ConnectionStringUser is the user whose password is a connection string.
const ConnectionStringUser = "$ConnectionString"

// Credential is what a client shows in one step: a token, a user with a password, or nothing.
type Credential struct {
	// Token is a shared access signature or an OAuth token.
	Token string
	// User is ConnectionStringUser, a rule, whose password is its key, or a SCRAM user.
	User, Password string
}

// IsSAS tells tokens apart by their text. Their labels do not count: the Python SDK calls a SAS token a JWT.
func IsSAS(token string) bool {
	scheme, _, _ := strings.Cut(strings.TrimSpace(token), " ")
	return strings.EqualFold(scheme, tokenScheme)
}
