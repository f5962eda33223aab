// Package arm serves the Microsoft.EventHub routes of Azure Resource Manager, for
// Azure's management SDKs and for the az-like commands. It only translates.
//
// Every change is complete when it is answered, whatever api-version it names. A
// PUT leaves alone what it does not name, so that it cannot shorten a retention by
// omission. A property that would do nothing is refused, unless it is read-only or has
// the value that describes Caudal.
package arm

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"caudal/internal/access"
	"caudal/internal/broker"
	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
	"caudal/internal/endpoint/web"
	"caudal/internal/service/pair"
	"caudal/internal/service/schema"
)

const maxBody = 64 << 10

// Adapter answers the routes.
type Adapter struct {
	Broker  *broker.Broker
	Gate    *web.Gate
	Schemas *schema.Service
	Pairs   *pair.Service
	// Endpoint is the node's connection string without a credential.
	Endpoint access.ConnectionString
	// WebScheme and WebPort complete a namespace's serviceBusEndpoint.
	WebScheme string
	WebPort   int
	// KeyRenewed is called after any rule's key was replaced.
	KeyRenewed func()
	Logger     *slog.Logger
}

// call is one request. Below a namespace it has that, a session, and the hub if its path names one.
type call struct {
	*Adapter
	*http.Request
	session   *broker.Session
	namespace *cluster.Namespace
	hub       string
}

// handler returns the body of a successful answer, or the status of one that has none.
type handler func(*call) (any, error)

// Routes lists the operations.
func (a *Adapter) Routes() web.Routes {
	const (
		subscription = "/subscriptions/{subscription}/providers/" + Provider
		namespaces   = "/subscriptions/{subscription}/resourceGroups/{resourceGroup}/providers/" + Provider + "/namespaces"
		namespace    = namespaces + "/{namespace}"
		hub          = namespace + "/eventhubs/{topic}"
	)
	routes := web.Routes{}
	add := func(method, path string, h handler) { routes[method+" "+path] = a.serve(h) }
	collection := func(path, parameter string, list, get, put, remove handler) {
		add(http.MethodGet, path, entered(list))
		add(http.MethodGet, path+parameter, entered(get))
		add(http.MethodPut, path+parameter, entered(put))
		add(http.MethodDelete, path+parameter, entered(remove))
	}
	add(http.MethodPost, subscription+"/checkNameAvailability", (*call).checkName)
	add(http.MethodGet, subscription+"/namespaces", (*call).listNamespaces)
	add(http.MethodGet, namespaces, (*call).listNamespaces)
	add(http.MethodGet, namespace, entered((*call).getNamespace))
	add(http.MethodPut, namespace, (*call).putNamespace)
	add(http.MethodPatch, namespace, entered((*call).patchNamespace))
	add(http.MethodDelete, namespace, (*call).deleteNamespace)
	add(http.MethodGet, namespace+"/networkRuleSets", entered((*call).listNetworkRules))
	add(http.MethodGet, namespace+"/networkRuleSets/default", entered((*call).getNetworkRules))
	add(http.MethodPut, namespace+"/networkRuleSets/default", entered((*call).putNetworkRules))
	collection(namespace+"/eventhubs", "/{topic}", (*call).listHubs, (*call).getHub, (*call).putHub, (*call).deleteHub)
	collection(hub+"/consumergroups", "/{group}", (*call).listGroups, (*call).getGroup, (*call).putGroup, (*call).deleteGroup)
	collection(namespace+"/schemagroups", "/{group}", (*call).listSchemaGroups, (*call).getSchemaGroup, (*call).putSchemaGroup, (*call).deleteSchemaGroup)
	add(http.MethodGet, namespace+"/disasterRecoveryConfigs", entered((*call).listAliases))
	add(http.MethodGet, namespace+"/disasterRecoveryConfigs/{alias}", entered((*call).getAlias))
	add(http.MethodPost, namespace+"/disasterRecoveryConfigs/{alias}/failover", operated((*call).failOver))
	add(http.MethodPost, namespace+"/disasterRecoveryConfigs/{alias}/breakPairing", operated((*call).breakPairing))
	for _, scope := range []string{namespace, hub} {
		collection(scope+"/authorizationRules", "/{rule}", (*call).listRules, (*call).getRule, (*call).putRule, (*call).deleteRule)
		add(http.MethodPost, scope+"/authorizationRules/{rule}/listKeys", entered((*call).listKeys))
		add(http.MethodPost, scope+"/authorizationRules/{rule}/regenerateKeys", entered((*call).regenerateKeys))
	}
	return routes
}

var errorCodes = map[int]string{
	http.StatusUnauthorized: "AuthenticationFailed", http.StatusForbidden: "AuthorizationFailed", http.StatusNotFound: "ResourceNotFound",
}

func (a *Adapter) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := h(&call{Adapter: a, Request: r})
		if err != nil {
			status, _ := web.Classify(w.Header(), err)
			if status == http.StatusInternalServerError {
				a.Logger.Error("an ARM request failed", "route", r.Pattern, "error", err)
			}
			var failure admin.Failure
			failure.Error.Code = cmp.Or(errorCodes[status], strings.ReplaceAll(http.StatusText(status), " ", ""))
			failure.Error.Message = err.Error()
			web.Reply(w, status, "application/json", failure)
		} else if status, empty := body.(int); empty {
			w.WriteHeader(status)
		} else {
			web.Reply(w, http.StatusOK, "application/json", body)
		}
	}
}

// entered logs in to the namespace of the path before it calls h.
func entered(h handler) handler {
	return func(c *call) (any, error) {
		if err := c.enter(c.Gate.LoginTo(c.Request, c.PathValue("namespace"))); err != nil {
			return nil, err
		}
		return h(c)
	}
}

var errElsewhere = fmt.Errorf("%w in this subscription and resource group", cluster.ErrUnknownNamespace)

func (c *call) enter(session *broker.Session, err error) error {
	if err != nil {
		return err
	}
	c.session, c.namespace = session, c.Broker.Cluster().View().Namespace(session.Namespace())
	if c.namespace == nil || !Within(c.namespace.Subscription, c.PathValue("subscription")) || !Within(c.namespace.ResourceGroup, c.PathValue("resourceGroup")) {
		return errElsewhere
	}
	if hub := c.PathValue("topic"); hub != "" {
		c.hub = session.Spelling(hub)
	}
	return nil
}

// Within reports whether a path reaches a namespace's subscription or resource group. One that has none is in all.
func Within(stored, named string) bool {
	return stored == "" || named == Any || strings.EqualFold(stored, named)
}

func (c *call) decode(into any) error { return web.Decode(c.Request, maxBody, into) }

// deleted answers a DELETE, for which a resource that is already missing is no failure.
func deleted(err, missing error) (any, error) {
	if errors.Is(err, missing) {
		return http.StatusNoContent, nil
	}
	return http.StatusOK, err
}
