package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	jenkinsHashPattern = regexp.MustCompile(`(^|,)H($|[,(/])`)
	randomRangePattern = regexp.MustCompile(`^\d*~\d*(/\d+)?$`)
)

// explainForeignSyntax returns an error that names the scheduler whose syntax the rejected, upper-case fields have, or nil.
func explainForeignSyntax(fields []string) error {
	text := strings.Join(fields, " ")
	awsFields := strings.Fields(strings.TrimSuffix(strings.TrimPrefix(text, "CRON("), ")"))
	withSeconds := append([]string{"0"}, awsFields...)
	switch {
	// Seven fields parse only with a ? in a day field, which AWS requires too.
	case len(withSeconds) == 7 && new(Cron).parseFields(withSeconds) == nil:
		return fmt.Errorf("this is AWS's form (minute first, year last); add the seconds: write %q", strings.Join(withSeconds, " "))
	case strings.HasPrefix(text, "RATE("):
		return errors.New(`this is AWS's form of an interval; write one such as "@every 5m"`)
	case slices.ContainsFunc(fields, jenkinsHashPattern.MatchString):
		return errors.New("H is Jenkins's hash of the job's name; write a number, or */n for H/n, and set a spread to stagger jobs")
	case slices.ContainsFunc(fields, randomRangePattern.MatchString):
		return errors.New("~ is cronie's and OpenBSD's random value; write a number, and set a spread to stagger jobs")
	}
	return nil
}
