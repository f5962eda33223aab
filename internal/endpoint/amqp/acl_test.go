package amqp_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"caudal/internal/access"
	"caudal/internal/cluster"
	"caudal/internal/node"
)

func TestADenyForTheClientsHostStopsARuleOnAMQPAndHTTP(t *testing.T) {
	s := start(t)
	rule := s.rule("till", cluster.Send)
	sender := must(s.dial(amqp.ConnOptions{SASLType: amqp.SASLTypePlain(rule.Name, rule.Keys[0])}).sender("orders", nil))
	status := func(method, path string) int {
		request := must(http.NewRequestWithContext(s.ctx, method, "http://"+s.Info().Listeners[node.HTTP]+path, strings.NewReader("order")))
		request.Header.Set("Authorization", access.SignSAS("sb://localhost/", rule.Name, rule.Keys[0], time.Now().Add(time.Hour)))
		response, err := http.DefaultClient.Do(request)
		s.check(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for _, host := range []string{"127.0.0.2", "127.0.0.1"} {
		s.check(s.Cluster().CreateACLs(s.ctx, cluster.DefaultNamespace, []cluster.ACL{{
			Principal: "Rule:till", Host: host, Resource: cluster.Resource{Kind: cluster.TopicResource, Name: "orders"}, Action: cluster.ACLAll, Deny: true,
		}}))
		err := sender.Send(s.ctx, text("order"), nil)
		sent, described := status("POST", "/orders/messages"), status("GET", "/api/v1/namespaces/default/topics/orders")
		if host == "127.0.0.2" && (err != nil || sent != http.StatusCreated || described != http.StatusOK) ||
			host == "127.0.0.1" && (conditionOf(err) != unauthorized || sent != http.StatusUnauthorized || described != http.StatusForbidden) {
			t.Errorf("with a deny for %s: %v, %d, %d", host, err, sent, described)
		}
	}
}
