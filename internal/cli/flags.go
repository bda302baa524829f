package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron/internal/util/inputparse"
)

const (
	// envVarAnnotation holds the name of the environment variable that also sets the flag.
	envVarAnnotation = "shardcron_variable"
	// clearableAnnotation marks a flag whose empty value clears its setting.
	clearableAnnotation = "shardcron_clearable"
)

// bindEnvironment binds each of flags to SHARDCRON_NAME. Only configuration flags are bound: a job's script that calls
// the command has SHARDCRON_SHARD and similar variables, which must not become its flags.
func bindEnvironment(flags *pflag.FlagSet) *pflag.FlagSet {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "SHARDCRON_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Annotations = map[string][]string{envVarAnnotation: {variable}}
		flag.Usage += " [$" + variable + "]"
	})
	return flags
}

// newFlagSet returns a set that lists its flags in insertion order.
func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

// applyEnvironment sets unset flags from their variables. It runs after --help, which therefore prints no secret as a default.
func applyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[envVarAnnotation] {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if err := flags.Set(flag.Name, value); err != nil {
					errs = append(errs, newUsageError("%s: %w", variable, err))
				}
			}
		}
	})
	return errors.Join(errs...)
}

// rejectEmptyFlags prevents an unset shell variable, as in --to "$END", from silently selecting the flag's default.
func rejectEmptyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && flag.Annotations[envVarAnnotation] == nil && flag.Annotations[clearableAnnotation] == nil {
			err = errors.Join(err, fmt.Errorf("--%s is empty", flag.Name))
		}
	})
	return err
}

// operandsPattern matches a Use line. It captures the required operand and the optional one, which is in brackets.
var operandsPattern = regexp.MustCompile(`^\w+(?: ([A-Z]+))?(?: \[([A-Z]+))?`)

// configureOperands derives the argument count and the completion from cmd.Use, unless cmd sets them.
func (a *app) configureOperands(cmd *cobra.Command) {
	match := operandsPattern.FindStringSubmatch(cmd.Use)
	required, optional := match[1], match[2]
	maxCount := len(strings.Fields(required + " " + optional))
	if strings.Contains(cmd.Use, "...") {
		maxCount = -1
	}
	if cmd.Args == nil {
		cmd.Args = expectArgs(len(strings.Fields(required)), maxCount)
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = map[string]cobra.CompletionFunc{
			"JOB": a.completeFirstArg(listJobNames), "NODE": a.completeFirstArg(listNodeIDs), "FILE": completeFiles,
		}[cmp.Or(required, optional)]
	}
}

// expectArgs accepts minCount to maxCount arguments. A negative maxCount means no upper limit.
func expectArgs(minCount, maxCount int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < minCount:
			return fmt.Errorf("too few arguments; usage: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		case maxCount >= 0 && len(args) > maxCount:
			return fmt.Errorf("unexpected argument %q; usage: %s %s", args[maxCount], cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}

func registerValueCompletion(cmd *cobra.Command, flag string, values ...string) {
	complete := cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for an unknown flag
}

// suggestFlag appends the nearest flag name to an unknown-flag error.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return fmt.Errorf("%w%s", err, inputparse.FormatSuggestion("--"+unknown.GetSpecifiedName(), names))
}

func validateChoice(flag, value string, choices []string) error {
	if !slices.Contains(choices, value) {
		return newUsageError("%s %q is not one of %s", flag, value, strings.Join(choices, ", "))
	}
	return nil
}

func validateCount(flag string, count, maxCount int) error {
	if count < 1 || count > maxCount {
		return newUsageError("%s must be from 1 to %d, got %d", flag, maxCount, count)
	}
	return nil
}
