package arm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"caudal/internal/cluster"
	"caudal/internal/endpoint/admin"
)

type namespace struct {
	resource[namespaceProperties]
	Tags     map[string]string `json:"tags"`
	SKU      sku               `json:"sku,omitzero"`
	Identity *identity         `json:"identity,omitempty"`
}

type sku struct {
	Name     *string `json:"name,omitempty"`
	Tier     *string `json:"tier,omitempty"`
	Capacity *int    `json:"capacity,omitempty"`
}

type identity struct {
	Type         string         `json:"type"`
	PrincipalID  readOnly       `json:"principalId,omitempty"`
	TenantID     readOnly       `json:"tenantId,omitempty"`
	UserAssigned map[string]any `json:"userAssignedIdentities,omitempty"`
}

var identityTypes = enum[bool]{"SystemAssigned": true, "None": false}

type namespaceProperties struct {
	AutoInflate      *bool `json:"isAutoInflateEnabled"`
	MaximumUnits     *int  `json:"maximumThroughputUnits"`
	DisableLocalAuth *bool `json:"disableLocalAuth"`

	// These three are Caudal's own.
	AutoDeflate  *bool    `json:"isAutoDeflateEnabled"`
	MinimumUnits *int     `json:"minimumThroughputUnits"`
	Hosts        []string `json:"hosts"`

	KafkaEnabled        *bool   `json:"kafkaEnabled"`
	ZoneRedundant       *bool   `json:"zoneRedundant"`
	MinimumTLSVersion   *string `json:"minimumTlsVersion"`
	PublicNetworkAccess *string `json:"publicNetworkAccess"`
	PrivateEndpoints    []any   `json:"privateEndpointConnections,omitempty"`

	ProvisioningState  readOnly `json:"provisioningState"`
	Status             readOnly `json:"status"`
	CreatedAt          readOnly `json:"createdAt"`
	UpdatedAt          readOnly `json:"updatedAt,omitempty"`
	MetricID           readOnly `json:"metricId,omitempty"`
	ServiceBusEndpoint readOnly `json:"serviceBusEndpoint"`
}

const noPrivateLinks = "Caudal has no private links; use IP rules"

func (c *call) showNamespace(n *cluster.Namespace) namespace {
	is := admin.ShowNamespace(n)
	shown := namespace{Tags: is.Tags, resource: wrap(n, namespaceProperties{
		AutoInflate: &is.AutoInflate, MaximumUnits: &is.MaximumUnits, DisableLocalAuth: &is.KeysOff,
		AutoDeflate: &is.AutoDeflate, MinimumUnits: &is.MinimumUnits, Hosts: is.Hosts,
		KafkaEnabled: new(true), ZoneRedundant: new(false), MinimumTLSVersion: new("1.2"), PublicNetworkAccess: new("Enabled"),
		ProvisioningState: "Succeeded", Status: "Active", CreatedAt: is.Created,
		ServiceBusEndpoint: c.WebScheme + "://" + net.JoinHostPort(c.host(n), strconv.Itoa(c.WebPort)) + "/",
	})}
	if is.SKU != "" {
		shown.SKU.Name, shown.SKU.Tier = &is.SKU, &is.SKU
	}
	if is.SKU != "" || is.Capacity != 0 {
		shown.SKU.Capacity = &is.Capacity
	}
	if is.Principal != "" {
		shown.Identity = &identity{Type: "SystemAssigned", PrincipalID: is.Principal}
	}
	return shown
}

// host names the namespace wherever it can, since a client with a token has no key to select it by.
func (c *call) host(n *cluster.Namespace) string {
	address, _ := netip.ParseAddr(c.Endpoint.Host) // A name gives no address, which is not a loopback one.
	switch {
	case len(n.Hosts) > 0:
		return n.Hosts[0]
	case n.Name != cluster.DefaultNamespace && (address.IsLoopback() || c.Endpoint.Host == "localhost"):
		return n.LocalHost()
	}
	return c.Endpoint.Host
}

// namespaceRequest is what a PUT or a PATCH asks for.
type namespaceRequest struct {
	admin.NamespaceChange
	identity *bool
}

func (c *call) decodeNamespace() (r namespaceRequest, err error) {
	var body namespace
	if err := c.decode(&body); err != nil {
		return r, err
	}
	p := body.Properties
	r.NamespaceChange = admin.NamespaceChange{
		Tags: body.Tags, Hosts: p.Hosts, SKU: cmp.Or(body.SKU.Name, body.SKU.Tier), Capacity: body.SKU.Capacity, KeysOff: p.DisableLocalAuth,
		AutoInflate: p.AutoInflate, AutoDeflate: p.AutoDeflate, MinimumUnits: p.MinimumUnits, MaximumUnits: p.MaximumUnits,
	}
	if body.Location != "" {
		r.Location = &body.Location
	}
	if body.Identity != nil {
		r.identity, err = identityTypes.parseGiven("identity.type", &body.Identity.Type)
		if len(body.Identity.UserAssigned) > 0 {
			err = fmt.Errorf("%w: Caudal has no user-assigned identities", cluster.ErrInvalid)
		}
	}
	return r, errors.Join(err,
		only("kafkaEnabled", p.KafkaEnabled, true, "every namespace serves Kafka clients"),
		only("zoneRedundant", p.ZoneRedundant, false, "copies are spread by the nodes' --rack, not by namespace"),
		only("minimumTlsVersion", p.MinimumTLSVersion, "1.2", "that is the minimum of every TLS port"),
		only("publicNetworkAccess", p.PublicNetworkAccess, "Enabled", noPrivateLinks),
		none("privateEndpointConnections", p.PrivateEndpoints, noPrivateLinks),
	)
}

func (c *call) getNamespace() (any, error) {
	n, err := c.session.DescribeNamespace()
	if err != nil {
		return nil, err
	}
	return c.showNamespace(n), nil
}

func (c *call) patchNamespace() (any, error) {
	r, err := c.decodeNamespace()
	if err != nil {
		return nil, err
	}
	if c.namespace, err = c.session.UpdateNamespace(c.Context(), r.Apply); err != nil {
		return nil, err
	}
	return c.setIdentity(r.identity)
}

// setIdentity ends a change of the namespace.
func (c *call) setIdentity(wanted *bool) (_ any, err error) {
	switch {
	case wanted == nil || *wanted == (c.namespace.Access.Principal != ""):
		return c.showNamespace(c.namespace), nil
	case *wanted:
		_, err = c.session.AssignIdentity(c.Context())
	default:
		err = c.session.RemoveIdentity(c.Context())
	}
	if err != nil {
		return nil, err
	}
	return c.getNamespace()
}

func (c *call) putNamespace() (any, error) {
	switch err := c.enter(c.Gate.LoginTo(c.Request, c.PathValue("namespace"))); {
	case errors.Is(err, errElsewhere):
		return nil, fmt.Errorf("%w: a namespace of that name is in another subscription or resource group", cluster.ErrExists)
	case errors.Is(err, cluster.ErrUnknownNamespace):
		return c.createNamespace()
	case err != nil:
		return nil, err
	}
	return c.patchNamespace()
}

func (c *call) createNamespace() (any, error) {
	operator, err := c.Gate.Operator(c.Request)
	if err != nil {
		return nil, err
	}
	r, err := c.decodeNamespace()
	if err != nil {
		return nil, err
	}
	n := cluster.Namespace{Name: c.PathValue("namespace"), Subscription: c.named("subscription"), ResourceGroup: c.named("resourceGroup")}
	if err := r.Apply(&n); err != nil {
		return nil, err
	}
	if _, err := operator.CreateNamespace(c.Context(), n); err != nil {
		return nil, err
	}
	if err := c.enter(operator.In(n.Name)); err != nil {
		return nil, err
	}
	return c.setIdentity(r.identity)
}

// named is empty unless the path has the parameter, with a value other than Any.
func (c *call) named(parameter string) string {
	if value := c.PathValue(parameter); value != Any {
		return value
	}
	return ""
}

func (c *call) deleteNamespace() (any, error) {
	operator, err := c.Gate.Operator(c.Request)
	if err != nil {
		return nil, err
	}
	if err = c.enter(operator.In(c.PathValue("namespace"))); err == nil {
		err = operator.DeleteNamespace(c.Context(), c.namespace.Name)
	}
	return deleted(err, cluster.ErrUnknownNamespace)
}

// listNamespaces shows a tenant its own, and no other.
func (c *call) listNamespaces() (any, error) {
	session, operator, err := c.Gate.Either(c.Request)
	if err != nil {
		return nil, err
	}
	var seen, listed []*cluster.Namespace
	if operator != nil {
		seen = operator.Namespaces()
	} else if own, err := session.DescribeNamespace(); err != nil {
		return nil, err
	} else {
		seen = append(seen, own)
	}
	for _, n := range seen {
		// One without a group is listed only in the group that it shows, so that emptying another leaves it.
		group := c.named("resourceGroup")
		if Within(n.Subscription, c.PathValue("subscription")) && (group == "" || strings.EqualFold(group, cmp.Or(n.ResourceGroup, noResourceGroup))) {
			listed = append(listed, n)
		}
	}
	return page(c, listed, c.showNamespace)
}

// checkName is the operator's, since it tells of other namespaces.
func (c *call) checkName() (any, error) {
	operator, err := c.Gate.Operator(c.Request)
	if err != nil {
		return nil, err
	}
	var body struct{ Name, Type string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	answer := func(reason, message string) (any, error) {
		return map[string]any{"nameAvailable": reason == "None", "reason": reason, "message": message}, nil
	}
	if err := cluster.CheckNamespaceName(strings.ToLower(body.Name)); err != nil {
		return answer("InvalidName", err.Error())
	}
	switch _, err := operator.In(body.Name); {
	case err == nil:
		return answer("NameInUse", "A namespace has this name.")
	case errors.Is(err, cluster.ErrUnknownNamespace):
		return answer("None", "")
	default:
		return nil, err
	}
}
