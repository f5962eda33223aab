package admin

import (
	"net/http"

	"caudal/internal/cluster"
)

// grantRoutes say who may do what, beside the rules: by role, as the namespace itself, or no longer.
func grantRoutes() map[string]methods {
	return map[string]methods{
		namespacePath + "/role-assignments": {
			http.MethodGet: {
				handle: (*Server).listRoles, id: "listRoleAssignments", summary: "The namespace's role assignments", gives: RoleAssignments{},
				query: map[string]string{"assignee": "Only those of this ID or ISSUER:ID."},
			},
			http.MethodPost: {
				handle: (*Server).assignRole, id: "createRoleAssignment", takes: NewRoleAssignment{}, gives: cluster.RoleAssignment{},
				summary: "Give a role to a subject or a group, unless it has it",
			},
		},
		namespacePath + "/role-assignments/{assignment}": {http.MethodDelete: {
			handle: (*Server).removeRole, id: "deleteRoleAssignment", summary: "Take a role away",
		}},
		namespacePath + "/identity": {
			http.MethodPut: {
				handle: (*Server).assignIdentity, id: "assignIdentity", gives: Identity{},
				summary: "Give the namespace a principal of its own, unless it has one",
			},
			http.MethodDelete: {handle: (*Server).removeIdentity, id: "removeIdentity", summary: "Remove the namespace's principal"},
		},
		topicPath + "/revoked-publishers": {http.MethodGet: {
			handle: (*Server).listRevoked, id: "listRevokedPublishers", summary: "The publishers that may not send to the topic", gives: RevokedPublishers{},
		}},
		topicPath + "/revoked-publishers/{publisher}": {
			http.MethodPut:    {handle: revoking(true), id: "revokePublisher", summary: "Refuse a publisher's events"},
			http.MethodDelete: {handle: revoking(false), id: "restorePublisher", summary: "Take a publisher's events again"},
		},
	}
}

// RoleAssignments is a list of them.
type RoleAssignments struct {
	Assignments []cluster.RoleAssignment `json:"role_assignments"`
}

// NewRoleAssignment asks for a role on the namespace, unless it names less.
type NewRoleAssignment struct {
	ID       string `json:"id,omitempty" doc:"A UUID; by default a new one."`
	Assignee string `json:"assignee" doc:"A token's subject or one of its groups, as ID or ISSUER:ID."`
	Kind     string `json:"kind,omitempty" enum:"subject,group" doc:"By default the assignee may be either."`
	Role     string `json:"role" doc:"Such as Azure Event Hubs Data Sender."`
	Topic    string `json:"topic,omitempty"`
	Group    string `json:"group,omitempty" doc:"A consumer group."`
	Storage  string `json:"storage,omitempty" doc:"A capture destination, for the role Storage Blob Data Contributor."`
}

// Identity is a namespace's own principal.
type Identity struct {
	Principal string `json:"principal"`
}

// RevokedPublishers lists their names in order.
type RevokedPublishers struct {
	Publishers []string `json:"revoked_publishers"`
}

func (s *Server) listRoles(r request) (any, error) {
	list := r.session.Roles
	if assignee := r.URL.Query().Get("assignee"); assignee != "" {
		list = func() ([]cluster.RoleAssignment, error) { return r.session.RolesOf(assignee) }
	}
	roles, err := list()
	return RoleAssignments{append([]cluster.RoleAssignment{}, roles...)}, err
}

func (s *Server) assignRole(r request) (any, error) {
	var body NewRoleAssignment
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	return r.session.AssignRole(r.Context(), cluster.RoleAssignment{
		ID: body.ID, Assignee: body.Assignee, Kind: body.Kind, Role: body.Role, Topic: body.Topic, Group: body.Group, Storage: body.Storage,
	})
}

func (s *Server) removeRole(r request) (any, error) {
	return nil, r.session.RemoveRole(r.Context(), r.PathValue("assignment"))
}

func (s *Server) assignIdentity(r request) (any, error) {
	principal, err := r.session.AssignIdentity(r.Context())
	return Identity{principal}, err
}

func (s *Server) removeIdentity(r request) (any, error) {
	return nil, r.session.RemoveIdentity(r.Context())
}

func (s *Server) listRevoked(r request) (any, error) {
	names, err := r.session.RevokedPublishers(r.PathValue("topic"))
	return RevokedPublishers{append([]string{}, names...)}, err
}

func revoking(revoked bool) handler {
	return func(_ *Server, r request) (any, error) {
		return nil, r.session.RevokePublisher(r.Context(), r.PathValue("topic"), r.PathValue("publisher"), revoked)
	}
}
