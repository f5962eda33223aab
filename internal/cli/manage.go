package cli

import "github.com/spf13/cobra"

// newManagementCommands returns apply, and the commands that stand in for those of Azure's az.
func newManagementCommands(r *remote) []*cobra.Command {
	return []*cobra.Command{
		newNamespaceCommand(r),
		newEventHubCommand(r),
		newParentCommand("eventhubs", "The namespace and eventhub commands, where az has them", newNamespaceCommand(r), newEventHubCommand(r)),
		newParentCommand("role", "Manage roles, as az does", newRoleAssignmentCommand(r)),
		newApplyCommand(r),
	}
}
