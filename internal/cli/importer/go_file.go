package importer

import (
	"cmp"
	"fmt"
	"go/format"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/shardcron/shardcron/executor/jobsfile"
)

const goFileFormat = `// Package jobs has the jobs that were imported from %q.
package jobs

import (
%s

"github.com/shardcron/shardcron"
)

// Register adds the jobs to scheduler.
func Register(scheduler *shardcron.Scheduler) error {
return errors.Join(
%s)
}
`

// The declarations after Register are already as gofmt prints them, which halves the time for a large file.
const goHandlerFormat = `
// %[1]s replaces %[2]s.
func %[1]s(ctx context.Context, run shardcron.Run) error {
	return errors.New(%[3]q)
}
`

const goRegisterKindFunction = `
// jobKind is a shardcron.Script or a shardcron.HTTP.
type jobKind interface {
	Handler() (shardcron.Handler, error)
}

func registerKind(scheduler *shardcron.Scheduler, job shardcron.Job, kind jobKind) error {
	handler, err := kind.Handler()
	if err != nil {
		return fmt.Errorf("job %q: %w", job.Name, err)
	}
	return scheduler.Register(job, handler)
}
`

// goFile collects the parts of a Go source file.
type goFile struct {
	// imports are the standard packages in use.
	imports                  map[string]bool
	registrations, functions strings.Builder
	handlerNames             map[externalCode]string
	nameCounts               map[string]int
}

// renderGoFile returns a package whose function Register adds the jobs to a scheduler.
func renderGoFile(path string, jobs []checkedJob) (string, error) {
	f := goFile{imports: map[string]bool{"errors": true}, handlerNames: map[externalCode]string{}, nameCounts: map[string]int{}}
	needsRegisterKind := false
	for _, j := range jobs {
		switch {
		case j.skipReason != "":
			f.functions.WriteString("\n")
			j.writeComments(&f.functions, "// ")
		case j.externalCode != nil:
			j.writeComments(&f.registrations, "// ")
			fmt.Fprintf(&f.registrations, "scheduler.Register(%s, %s),\n", f.formatStruct("Job", j.definition), f.addHandler(*j.externalCode))
		default:
			needsRegisterKind = true
			j.writeComments(&f.registrations, "// ")
			fmt.Fprintf(&f.registrations, "registerKind(scheduler, %s, %s),\n", f.formatStruct("Job", j.definition), f.formatKind(j.jobSpec))
		}
		if f.registrations.Len()+f.functions.Len() > jobsfile.MaxBytes {
			return "", newOutputSizeError(path)
		}
	}
	if needsRegisterKind {
		f.imports["fmt"] = true
		f.functions.WriteString(goRegisterKindFunction)
	}
	imports := `"` + strings.Join(slices.Sorted(maps.Keys(f.imports)), "\"\n\"") + `"`
	source, err := format.Source(fmt.Appendf(nil, goFileFormat, filepath.Base(path), imports, &f.registrations))
	if err != nil {
		return "", fmt.Errorf("%s: cannot format the Go source: %w", path, err)
	}
	return string(source) + f.functions.String(), nil
}

// addHandler returns the name of the function that replaces code, and declares it on first use.
func (f *goFile) addHandler(code externalCode) string {
	if name, found := f.handlerNames[code]; found {
		return name
	}
	name := "run"
	for _, word := range strings.FieldsFunc(code.name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		runes := []rune(word)
		name += string(unicode.ToUpper(runes[0])) + string(runes[1:])
	}
	if name == "run" {
		name = "runJob"
	}
	// A base name has no underscore, so the suffix cannot produce another one.
	if f.nameCounts[name]++; f.nameCounts[name] > 1 {
		name = fmt.Sprint(name, "_", f.nameCounts[name])
	}
	f.handlerNames[code], f.imports["context"] = name, true
	fmt.Fprintf(&f.functions, goHandlerFormat, name, replaceNonPrintable(code.description), "not implemented: "+name)
	return name
}

// formatKind returns the shardcron.Script or shardcron.HTTP of spec.
func (f *goFile) formatKind(spec jobSpec) string {
	if request := spec.HTTP; request != nil {
		// Both durations are valid or empty, since the job has been validated.
		connectTimeout, _ := time.ParseDuration(cmp.Or(request.ConnectTimeout, "0"))
		timeout, _ := time.ParseDuration(cmp.Or(request.Timeout, "0"))
		url, body := templateString(request.URL), templateString(request.Body)
		return f.formatStruct("HTTP", struct {
			URL                     templateString
			Method                  string
			Headers                 map[string]literalString
			Body                    templateString
			ConnectTimeout, Timeout time.Duration
			Secrets                 []templateString
		}{url, request.Method, request.Headers, body, connectTimeout, timeout, listVariables(url, body)})
	}
	return f.formatStruct("Script", struct {
		Command []string
		Shell   string
		Dir     templateString
		Env     map[string]templateString
		Stdin   quotedString
		Secrets []templateString
	}{spec.Script.Args, spec.Script.Line, spec.Dir, spec.Env, spec.Stdin, listVariables(slices.Collect(maps.Values(spec.Env))...)})
}
