package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
)

var errUserTwice = errors.New("the request names this user more than once")

// describeUserScramCredentials serves version 0 (KIP-554). No names means all users.
func describeUserScramCredentials(_ context.Context, c *client, req *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	credentials, err := c.session.Users()
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errorCode(err), errorMessage(err)
		return resp
	}
	users, all := req.Users, len(req.Users) == 0
	infos := map[string][]kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{}
	for _, credential := range credentials {
		if all && infos[credential.User] == nil {
			users = append(users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: credential.User})
		}
		infos[credential.User] = append(infos[credential.User], kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
			Mechanism: int8(credential.Mechanism), Iterations: credential.Iterations,
		})
	}
	users, count := distinct(users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name })
	for _, u := range users {
		result := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: u.Name}
		var err error
		if count[u.Name] > 1 {
			err = errUserTwice
		} else if result.CredentialInfos = infos[u.Name]; result.CredentialInfos == nil {
			err = fmt.Errorf("%w: %.*q has none", cluster.ErrUnknownCredential, cluster.MaxUserName, u.Name)
		}
		result.ErrorCode, result.ErrorMessage = errorCode(err), errorMessage(err)
		resp.Results = append(resp.Results, result)
	}
	return resp
}

// alterUserScramCredentials serves version 0. A user's changes succeed or fail together.
// Unlike Kafka, it takes changes to both of a user's mechanisms in one request.
func alterUserScramCredentials(ctx context.Context, c *client, req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	var changes []*broker.UserChange
	byUser := map[string]*broker.UserChange{}
	changeOf := func(user string) *broker.UserChange {
		if byUser[user] == nil {
			byUser[user] = &broker.UserChange{User: user}
			changes = append(changes, byUser[user])
		}
		return byUser[user]
	}
	for _, d := range req.Deletions {
		change := changeOf(d.Name)
		change.Remove = append(change.Remove, cluster.Mechanism(d.Mechanism))
	}
	for _, u := range req.Upsertions {
		change := changeOf(u.Name)
		change.Set = append(change.Set, access.Password{
			Mechanism: cluster.Mechanism(u.Mechanism), Salt: u.Salt, Salted: u.SaltedPassword, Iterations: u.Iterations,
		})
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	resp.Results = changeEach(ctx, changes, func(ctx context.Context, change *broker.UserChange) kmsg.AlterUserSCRAMCredentialsResponseResult {
		err := c.session.AlterUser(ctx, *change)
		return kmsg.AlterUserSCRAMCredentialsResponseResult{User: change.User, ErrorCode: errorCode(err), ErrorMessage: errorMessage(err)}
	})
	return resp
}
