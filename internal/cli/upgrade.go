package cli

import (
	"github.com/spf13/cobra"

	"github.com/shardcron/shardcron"
)

func (a *app) newUpgradeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "upgrade",
		Short: "Raise the namespace to the latest storage format",
		Long: `Raise the namespace to the latest storage format. It cannot be undone: older releases
then refuse to join. It is rejected while a node of an older release is live. The leader
does the same after an hour without one.`,
		Example: "  shardcron upgrade --namespace billing",
		RunE: a.withQuery((*shardcron.Client).UpgradeFormat, func(upgrade shardcron.Upgrade) error {
			if upgrade.PreviousFormat == upgrade.Format {
				return a.printChange(upgrade, "Namespace %q already has format %d.", a.cluster.namespace, upgrade.Format)
			}
			return a.printChange(upgrade, "Upgraded namespace %q from format %d to %d.", a.cluster.namespace, upgrade.PreviousFormat, upgrade.Format)
		}),
	}
}
