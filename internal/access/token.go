package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const tokenScheme = "SharedAccessSignature"

// SignSAS makes a token that is good until expiry for what the URI names: the
// namespace (sb://host/) or one topic (sb://host/topic).
func SignSAS(uri, keyName, key string, expiry time.Time) string {
	sr, se := url.QueryEscape(uri), strconv.FormatInt(expiry.Unix(), 10)
	sig := url.QueryEscape(base64.StdEncoding.EncodeToString(sign(key, sr, se)))
	return fmt.Sprintf("%s sr=%s&sig=%s&se=%s&skn=%s", tokenScheme, sr, sig, se, url.QueryEscape(keyName))
}

// sign is keyed with the key's text, not with the bytes that its base64 spells.
func sign(key, sr, se string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(sr + "\n" + se))
	return mac.Sum(nil)
}

type token struct {
	// sr and se are as they were sent: signers escape in different ways, and each
	// signs its own spelling.
	sr, se    string
	signature []byte
	keyName   string
	host      string
	scope     Entity
	expires   time.Time
}

func (t token) signedWith(key string) bool { return hmac.Equal(sign(key, t.sr, t.se), t.signature) }

func parseToken(text string) (token, error) {
	if len(text) > MaxCredential {
		return token{}, fmt.Errorf("the token is longer than %d bytes", MaxCredential)
	}
	scheme, query, _ := strings.Cut(strings.TrimSpace(text), " ")
	if !strings.EqualFold(scheme, tokenScheme) {
		return token{}, errors.New("the token does not start with " + tokenScheme)
	}
	fields := map[string]string{}
	for field := range strings.SplitSeq(strings.TrimSpace(query), "&") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}

	t := token{sr: fields["sr"], se: fields["se"]}
	seconds, err := strconv.ParseUint(t.se, 10, 62) // More would overflow time.Time.
	if err != nil {
		return token{}, errors.New("the token's se is not a time in Unix seconds")
	}
	t.expires = time.Unix(int64(seconds), 0)
	// Not QueryUnescape: a '+' that a signer left unescaped is base64's own.
	sig, err := url.PathUnescape(fields["sig"])
	if err == nil {
		t.signature, err = base64.StdEncoding.DecodeString(sig)
	}
	if err != nil || len(t.signature) == 0 {
		return token{}, errors.New("the token's sig is not base64")
	}
	if t.keyName, err = url.QueryUnescape(fields["skn"]); err != nil || t.keyName == "" {
		return token{}, errors.New("the token's skn is not a rule's name")
	}
	uri, err := url.QueryUnescape(t.sr)
	if err == nil {
		t.host, t.scope, err = ParseAddress(uri)
	}
	if err != nil {
		return token{}, errors.New("the token's sr is not a URI")
	}
	return t, nil
}
