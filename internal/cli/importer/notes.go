package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shardcron/shardcron/executor/jobsfile"
	"github.com/shardcron/shardcron/internal/util/textfmt"
)

// Note describes a line of the source that was omitted or behaves differently.
type Note = jobsfile.Problem

// sourcePosition is a line of a file. Line 0 means the whole file.
type sourcePosition struct {
	file string
	line int
}

func (p sourcePosition) errorf(format string, args ...any) error {
	return jobsfile.Problems{{File: p.file, Line: p.line, Message: fmt.Sprintf(format, args...)}}
}

func (c *converter) addNote(position sourcePosition, format string, args ...any) {
	if len(c.notes) <= maxNotes { // Import fails beyond it
		c.notes = append(c.notes, Note{File: position.file, Line: position.line, Message: fmt.Sprintf(format, args...)})
	}
}

// addLineNote is addNote for a line of the imported file.
func (c *converter) addLineNote(line int, format string, args ...any) {
	c.addNote(sourcePosition{c.path, line}, format, args...)
}

func (c *converter) sortNotes() []Note {
	getFileSortKey := func(n Note) string {
		if n.File == c.path {
			return ""
		}
		return n.File
	}
	slices.SortStableFunc(c.notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(getFileSortKey(a), getFileSortKey(b)), cmp.Compare(a.Line, b.Line))
	})
	return slices.Compact(c.notes)
}

// addOmission is addNote for an entry that may have scheduled work and is left out. It makes the import incomplete.
func (c *converter) addOmission(position sourcePosition, format string, args ...any) {
	c.omittedCount++
	c.addNote(position, format, args...)
}

// newNoJobsError has up to 20 notes after its first line, since any of them may name the inactive profile that has the jobs.
func (c *converter) newNoJobsError() error {
	err := c.newFormatError(0, "found no jobs")
	if notes := c.sortNotes(); len(notes) > 0 && c.format != Crontab && c.format != SystemCrontab {
		return errors.Join(err, jobsfile.Problems(notes[:min(len(notes), 20)]))
	}
	return err
}

// addUnappliedNote reports the inactive document d, if applying it would change the jobs.
func (c *converter) addUnappliedNote(config *springConfig, d document) {
	if d.readErr != nil {
		c.addLineNote(0, "the profile %q was not chosen, and its file could not be read: %v", d.fileProfile, d.readErr)
		return
	}
	firstIndex := slices.IndexFunc(d.settings, func(s setting) bool {
		return config.affectsJobs(s) && s.value != config.settingsByID[s.id()].value
	})
	switch {
	case firstIndex < 0:
	case d.onPlatform.value != "":
		c.addNote(d.onPlatform.position, "this document changes jobs on the platform %q and is not applied; remove this line to apply it",
			textfmt.Abbreviate(d.onPlatform.value))
	case d.onProfile.value != "":
		c.addNote(d.onProfile.position, "the document for %q changes jobs and is not applied; --profile chooses profiles",
			textfmt.Abbreviate(d.onProfile.value))
	default:
		c.addNote(d.settings[firstIndex].position, "the profile %q changes jobs and is not applied; --profile chooses profiles", d.fileProfile)
	}
}

// addPrecedenceNotes reports the job settings on which document order and profile order disagree.
func (c *converter) addPrecedenceNotes(config, alternateConfig *springConfig) {
	for _, s := range config.settings {
		other, found := alternateConfig.settingsByID[s.id()]
		if found && config.affectsJobs(s) && other.value != config.settingsByID[s.id()].value {
			c.addNote(s.position, "%s is taken from here and not from %s:%d; the later document wins since Spring Boot 2.4, the later profile before",
				s.key(), other.position.file, other.position.line)
		}
	}
}
