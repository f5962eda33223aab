package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"caudal/internal/textfile"
)

// Kind is a type of store.
type Kind string

// The kinds.
const (
	OnDisk Kind = "folder"
	Azure  Kind = "azure"
	S3     Kind = "s3"
)

// The values of the option auth.
const (
	authKey      = "key"
	authSAS      = "sas"
	authIdentity = "identity"
)

// Location says where a store is and where its secret is. It holds no secret.
type Location struct {
	Kind Kind
	// Path is a folder's own, or begins with the bucket or container. That of a whole Azure account is empty.
	Path string
	// Namespaces are the values of the option namespace.
	Namespaces []string

	endpoint, region      string
	auth, keyID           string
	secretFile, secretEnv string
}

var optionsOf = map[Kind][]string{
	OnDisk: {"namespace"},
	Azure:  {"account", "auth", "namespace", "secret-env", "secret-file"},
	S3:     {"auth", "key-id", "namespace", "region", "secret-env", "secret-file"},
}

// Parse reads a folder's path, azure+https://HOST[/CONTAINER[/PREFIX]] or s3+https://HOST/BUCKET[/PREFIX],
// with options after a question mark. Its errors do not quote the text, in case someone put a secret there.
func Parse(text string) (*Location, error) {
	place, query, _ := strings.Cut(strings.TrimSpace(text), "?")
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, errors.New("its options are not NAME=VALUE&NAME=VALUE")
	}
	l := &Location{
		region: options.Get("region"), auth: strings.ToLower(cmp.Or(options.Get("auth"), authKey)),
		keyID: cmp.Or(options.Get("key-id"), options.Get("account")), secretFile: options.Get("secret-file"), secretEnv: options.Get("secret-env"),
	}
	if err := l.setPlace(place); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if known := optionsOf[l.Kind]; !slices.Contains(known, name) {
			return nil, fmt.Errorf("it has the option %.16q, and takes only %s", name, strings.Join(known, ", "))
		}
	}
	for _, list := range options["namespace"] {
		l.Namespaces = append(l.Namespaces, strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))...)
	}
	return l, l.checkCredential()
}

func (l *Location) setPlace(place string) (err error) {
	if place == "" {
		return errors.New("it is empty")
	}
	if !strings.Contains(place, "://") {
		l.Kind = OnDisk
		l.Path, err = filepath.Abs(place)
		return err
	}
	u, err := url.Parse(place)
	if err != nil {
		return errors.New("it is not a URL")
	}
	kind, scheme, _ := strings.Cut(u.Scheme, "+")
	l.Kind, l.endpoint, l.Path = Kind(kind), scheme+"://"+u.Host, strings.Trim(path.Clean("/"+u.Path), "/")
	switch {
	case l.Kind != Azure && l.Kind != S3 || scheme != "https" && scheme != "http" || u.Host == "":
		return errors.New("want a folder's path, azure+https://HOST[/CONTAINER] or s3+https://HOST/BUCKET")
	case u.User != nil:
		return errors.New("a secret belongs in secret-file or secret-env, not in the URL")
	case l.Kind == S3 && l.Path == "":
		return errors.New("it names no bucket")
	case l.Kind == Azure:
		l.setAccount(u)
	}
	return nil
}

// setAccount finds it in the host or, as Azurite has it, at the start of the path.
func (l *Location) setAccount(u *url.URL) {
	account, _, dotted := strings.Cut(u.Hostname(), ".")
	if !dotted || net.ParseIP(u.Hostname()) != nil {
		account, l.Path, _ = strings.Cut(l.Path, "/")
		l.endpoint += "/" + account
	}
	// The SDK speaks to a Data Lake account's blob endpoint only.
	l.keyID, l.endpoint = cmp.Or(l.keyID, account), strings.Replace(l.endpoint, ".dfs.core.", ".blob.core.", 1)
}

func (l *Location) checkCredential() error {
	switch {
	case l.Kind == OnDisk:
	case l.auth != authKey && l.auth != authIdentity && (l.auth != authSAS || l.Kind != Azure):
		return errors.New("auth must be key, identity or, for Azure, sas")
	case l.auth == authIdentity && l.secretFile+l.secretEnv != "":
		return errors.New("auth=identity takes no secret")
	case l.auth != authIdentity && (l.secretFile == "") == (l.secretEnv == ""):
		return errors.New("it needs one of secret-file, secret-env and auth=identity")
	case l.Kind == Azure && l.keyID == "":
		return errors.New("it names no storage account")
	case l.auth == authKey && l.keyID == "":
		return errors.New("it needs key-id")
	}
	return nil
}

// Open reads the secret, and contacts nobody.
func (l *Location) Open() (Store, error) {
	if l.Kind == OnDisk {
		return newFolder(l.Path, false), nil
	}
	secret := os.Getenv(l.secretEnv)
	if l.secretFile != "" {
		data, err := textfile.Read(l.secretFile)
		if err != nil {
			return nil, fmt.Errorf("read secret-file: %w", withoutPath(err))
		}
		secret = string(data)
	}
	if secret = strings.TrimSpace(strings.TrimPrefix(secret, "\uFEFF")); secret == "" && l.auth != authIdentity {
		return nil, errors.New("its secret-file or secret-env is empty")
	}
	if l.Kind == Azure {
		return openAzure(l, secret)
	}
	return openS3(l, secret)
}
