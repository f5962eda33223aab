package store

import (
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Container is Open for a caller that needs blobs' metadata. It also returns the prefix within the container.
func (l *Location) Container() (*container.Client, string, error) {
	if l.Kind != Azure || l.Path == "" {
		return nil, "", errors.New("want azure+https://HOST/CONTAINER")
	}
	opened, err := l.Open()
	if err != nil {
		return nil, "", err
	}
	within, prefix := opened.(*azure).locate("")
	return within, prefix, nil
}
