package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"caudal/internal/broker"
	"caudal/internal/cluster"
)

var securityAPIs = []api{
	serve(0, 3, describeACLs),
	serve(0, 3, createACLs),
	serve(0, 3, deleteACLs),
	serve(0, 0, describeUserScramCredentials),
	serve(0, 0, alterUserScramCredentials),
	serve(0, 1, describeClientQuotas),
	serve(0, 1, alterClientQuotas),
}

var securityErrors = []errorMapping{
	{cluster.ErrInvalidACL, kerr.InvalidRequest},
	{cluster.ErrInvalidQuota, kerr.InvalidRequest},
	{cluster.ErrUnknownCredential, kerr.ResourceNotFound},
	{cluster.ErrInvalidCredential, kerr.UnacceptableCredential},
	{cluster.ErrUnknownMechanism, kerr.UnsupportedSaslMechanism},
	{broker.ErrAlteredTwice, kerr.DuplicateResource},
	{errUserTwice, kerr.DuplicateResource},
	{errEntityType, kerr.UnsupportedVersion},
}
