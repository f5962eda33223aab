package access

import (
	"bytes"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/xdg-go/scram"

	"caudal/internal/cluster"
)

var errScramMessage = fmt.Errorf("%w: the client's first message is not SCRAM without channel binding, for its own user", ErrBadCredential)

var hashes = [...]scram.HashGeneratorFcn{cluster.ScramSHA256: scram.SHA256, cluster.ScramSHA512: scram.SHA512}

func mac(m cluster.Mechanism, key []byte, text string) []byte {
	h := hmac.New(hashes[m], key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func digest(m cluster.Mechanism, data []byte) []byte {
	h := hashes[m]()
	h.Write(data)
	return h.Sum(nil)
}

// Password is a SCRAM password as an admin client sends it: already salted.
type Password struct {
	Mechanism    cluster.Mechanism
	Salt, Salted []byte
	Iterations   int32
}

// Credential derives the keys that are stored, which are not enough to log in with (RFC 5802, 3).
func (p Password) Credential(namespace, user string) (cluster.Credential, error) {
	m := p.Mechanism
	if !m.Known() {
		return cluster.Credential{}, cluster.ErrUnknownMechanism
	}
	if size := hashes[m]().Size(); len(p.Salted) != size {
		return cluster.Credential{}, fmt.Errorf("%w: a salted password for %s has %d bytes", cluster.ErrInvalidCredential, m, size)
	}
	return cluster.Credential{
		CredentialKey: cluster.CredentialKey{Namespace: namespace, User: user, Mechanism: m}, Salt: p.Salt, Iterations: p.Iterations,
		StoredKey: digest(m, mac(m, p.Salted, "Client Key")), ServerKey: mac(m, p.Salted, "Server Key"),
	}, nil
}

// Scram is a login between its two steps.
type Scram struct {
	// Challenge is the server's first message.
	Challenge string
	// Account is whose password the client claims to know.
	Account cluster.CredentialKey

	first        string // the client's
	credential   *cluster.Credential
	conversation *scram.ServerConversation
}

// BeginScram takes the client's first message. An unknown user gets a challenge like any other.
func (a Authority) BeginScram(m cluster.Mechanism, first string) (*Scram, error) {
	s := &Scram{first: first}
	server, err := hashes[m].NewServer(func(name string) (scram.StoredCredentials, error) {
		key := a.Account(name)
		s.Account, key.Mechanism = key, m
		c := a.credentialOrDecoy(key)
		s.credential = c
		return scram.StoredCredentials{
			KeyFactors: scram.KeyFactors{Salt: string(c.Salt), Iters: int(c.Iterations)}, StoredKey: c.StoredKey, ServerKey: c.ServerKey,
		}, nil
	})
	if err != nil {
		return nil, err
	}
	s.conversation = server.NewConversation()
	// The library's errors quote the message, which a confused client may have put a password in.
	s.Challenge, err = s.conversation.Step(first)
	if actAs := s.conversation.AuthzID(); err != nil || actAs != "" && actAs != s.conversation.Username() {
		return nil, errScramMessage
	}
	return s, nil
}

// FinishScram takes the client's proof, and returns the server's.
func (a Authority) FinishScram(s *Scram, final string) (_ Principal, verifier string, _ error) {
	verifier, err := s.conversation.Step(final)
	proven := err == nil && s.conversation.Valid()
	if !proven {
		verifier, proven = s.verifyWithRepeatedNonce(final)
	}
	c := s.credential
	if now := a.View.Credential(c.CredentialKey); !proven || now == nil || !bytes.Equal(now.StoredKey, c.StoredKey) {
		return Principal{}, "", a.refuseUser(s.Account)
	}
	p, err := a.admitUser(c)
	if err != nil {
		verifier = ""
	}
	return p, verifier, err
}

// verifyWithRepeatedNonce is for librdkafka before 2.6.1, which puts its own nonce in
// front of the one that it was sent. The proof still covers the whole challenge.
func (s *Scram) verifyWithRepeatedNonce(final string) (verifier string, proven bool) {
	first := strings.Split(s.first, ",") // the library has found at least four fields
	nonce, _, _ := strings.Cut(strings.TrimPrefix(s.Challenge, "r="), ",")
	binding := base64.StdEncoding.EncodeToString([]byte(first[0] + "," + first[1] + ","))
	signed := "c=" + binding + "," + first[3] + nonce
	encoded, expected := strings.CutPrefix(final, signed+",p=")
	key, err := base64.StdEncoding.DecodeString(encoded)
	c, m := s.credential, s.credential.Mechanism
	if !expected || err != nil || len(key) != len(c.StoredKey) {
		return "", false
	}
	signed = strings.Join(append(first[2:], s.Challenge, signed), ",")
	subtle.XORBytes(key, key, mac(m, c.StoredKey, signed))
	return "v=" + base64.StdEncoding.EncodeToString(mac(m, c.ServerKey, signed)), hmac.Equal(digest(m, key), c.StoredKey)
}
