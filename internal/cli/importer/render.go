package importer

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/yamltext"
	"github.com/shardcron/shardcron/job"
)

// checkedJob is a job after validation.
type checkedJob struct {
	jobSpec
	// item is its YAML, and definition is what jobsfile reads from that. definition is empty if skipReason is set.
	item       string
	definition job.Job
}

// renderOutput encodes the jobs file or the Go file. A job that jobsfile would reject is commented out.
func (c *converter) renderOutput() (*Result, error) {
	jobs, err := c.checkJobs()
	if err != nil {
		return nil, err
	}
	result := &Result{Format: c.format, Profiles: c.profiles, OmittedCount: c.omittedCount}
	usedNames := map[literalString]bool{}
	for i := range jobs {
		j := &jobs[i]
		if usedNames[j.Name] {
			j.skipf("an earlier job has its name")
		}
		if j.skipReason != "" {
			c.addNote(j.position, "job %q is commented out: %s", j.Name, j.skipReason)
			result.SkippedCount++
			continue
		}
		if j.externalCode != nil {
			c.addNote(j.position, "job %q fails until its handler is implemented; it ran %s", j.Name, j.externalCode.description)
		}
		usedNames[j.Name] = true
		result.JobCount++
	}
	result.Notes = c.sortNotes()
	if c.options.AsGo {
		result.Go, err = renderGoFile(c.path, jobs)
	} else {
		result.YAML, err = renderJobsFile(c.path, jobs, result.JobCount)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// checkJobs encodes and validates the jobs in parallel, since that takes most of an import's time.
func (c *converter) checkJobs() ([]checkedJob, error) {
	const batchSize = 100
	jobs := make([]checkedJob, len(c.jobs))
	for i, spec := range c.jobs {
		if jobs[i].jobSpec = spec; spec.externalCode != nil && !c.options.AsGo {
			jobs[i].skipf("it runs %s; give it a script or http, or import with --go", spec.externalCode.description)
		}
	}
	var totalBytes atomic.Int64
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(jobs, batchSize) {
		group.Go(func() (err error) {
			for i := range batch {
				j := &batch[i]
				if j.item, err = j.encode(); err != nil {
					return j.position.errorf("%v", err)
				}
				if totalBytes.Add(int64(len(j.item))) > jobsfile.MaxBytes {
					return newOutputSizeError(c.path)
				}
				if j.skipReason == "" {
					j.validateItem()
				}
			}
			return nil
		})
	}
	return jobs, group.Wait()
}

func newOutputSizeError(path string) error {
	return fmt.Errorf("%s: the output would be larger than the limit of %d MiB", path, jobsfile.MaxBytes>>20)
}

func (spec jobSpec) encode() (string, error) {
	var item strings.Builder
	encoder := yaml.NewEncoder(&item)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode([]jobSpec{spec}), encoder.Close())
	return item.String(), err
}

// validateItem sets definition, or sets skipReason to the problems that jobsfile finds in item.
func (j *checkedJob) validateItem() {
	text := "jobs:\n" + j.item
	if j.externalCode != nil {
		text += "  script: placeholder\n" // jobsfile requires a handler
	}
	report, err := jobsfile.CheckText("jobs.yaml", []byte(text))
	if err == nil {
		j.definition = report.Jobs[0]
		return
	}
	problems, _ := errors.AsType[jobsfile.Problems](err)
	messages := make([]string, len(problems))
	for i, problem := range problems {
		messages[i] = problem.Message
	}
	j.skipReason = strings.Join(messages, "; ")
}

// writeComments writes the job's comments after prefix and, if the job is skipped, the reason and its YAML.
func (j *checkedJob) writeComments(output *strings.Builder, prefix string) {
	for _, comment := range j.comments {
		output.WriteString(prefix + replaceNonPrintable(comment) + "\n")
	}
	if j.skipReason != "" {
		output.WriteString(prefix + "Not imported: " + replaceNonPrintable(j.skipReason) + "\n")
		for line := range strings.Lines(j.item) {
			output.WriteString(prefix + replaceNonPrintable(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
}

func renderJobsFile(path string, jobs []checkedJob, importedCount int) (string, error) {
	var output strings.Builder
	output.WriteString("jobs:")
	if importedCount == 0 {
		output.WriteString(" []")
	}
	for _, j := range jobs {
		output.WriteString("\n")
		j.writeComments(&output, "  # ")
		if j.skipReason == "" {
			for line := range strings.Lines(j.item) {
				output.WriteString("  " + line)
			}
		}
		if output.Len() > jobsfile.MaxBytes {
			return "", newOutputSizeError(path)
		}
	}
	if problem := yamltext.CheckSize(output.String()); problem != nil {
		return "", fmt.Errorf("%s: the resulting jobs file %s", path, problem.Message)
	}
	return output.String(), nil
}
