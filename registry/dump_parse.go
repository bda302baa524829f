package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/shardcron/shardcron/internal/state"
	"github.com/shardcron/shardcron/internal/util/inputparse"
	"github.com/shardcron/shardcron/job"
)

// The limits on one job of a dump. They are checked before it is decoded, since an array element of 2 bytes can decode to 300.
const (
	maxDumpedJobElements = 100_000
	maxDumpedJobTokens   = 3_000_000
)

// parseDump keeps no job until all are valid, so that it rejects a dump with the memory of one job.
func parseDump(r io.Reader, validateStored func(job.Job) error) (*dumpFile, error) {
	data, readErr := io.ReadAll(r)
	data, textErr := inputparse.DecodeText(data)
	var dump dumpFile
	decodeDump := func(visitJob, visitEntry elementVisitor) error {
		return json.Unmarshal(data, &struct {
			*dumpFile
			Jobs    elementVisitor `json:"jobs"`
			Entries elementVisitor `json:"entries"`
		}{&dump, visitJob, visitEntry})
	}
	var jobErr error
	isSeen := map[string]bool{}
	err := cmp.Or(readErr, textErr, decodeDump(func(encoded jsontext.Value) {
		if jobErr == nil { // the rest is still read, as it may hold a newer format
			jobErr = validateDumpedJob(encoded, isSeen, validateStored)
		}
	}, func(jsontext.Value) {}))
	switch {
	case dump.Format > Format:
		return nil, fmt.Errorf("the dump has format %d: %w", dump.Format, ErrNewerFormat)
	case err != nil:
		return nil, fmt.Errorf("this is not a whole shardcron dump: %w", err)
	case dump.Format < 1:
		return nil, errors.New(`this is not a shardcron dump: it has no "shardcron_dump" field`)
	case jobErr != nil:
		return nil, jobErr
	}
	isSeenKey := map[string]bool{}
	dump.Jobs = make([]dumpedJob, 0, len(isSeen))
	err = decodeDump(func(encoded jsontext.Value) {
		var j dumpedJob
		jobErr = cmp.Or(jobErr, json.Unmarshal(encoded, &j))
		dump.Jobs = append(dump.Jobs, j)
	}, func(encoded jsontext.Value) {
		if entry := (dumpedEntry{}); jobErr == nil {
			jobErr = cmp.Or(json.Unmarshal(encoded, &entry), entry.validate(isSeen))
			if isSeenKey[entry.Key] {
				jobErr = fmt.Errorf("the dump has the entry %.200q twice", entry.Key)
			}
			dump.Entries, isSeenKey[entry.Key] = append(dump.Entries, entry), true
		}
	})
	return &dump, cmp.Or(err, jobErr)
}

// elementVisitor is called with each element of a JSON array, in place of decoding it.
type elementVisitor func(encoded jsontext.Value)

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (visit *elementVisitor) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '[' {
		return cmp.Or(err, errors.New(`"jobs" and "entries" must be arrays`))
	}
	for decoder.PeekKind() != ']' {
		encoded, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		(*visit)(encoded)
	}
	_, err := decoder.ReadToken()
	return err
}

// validateDumpedJob adds the job's name to isSeen, which holds those of the jobs before it.
func validateDumpedJob(encoded jsontext.Value, isSeen map[string]bool, validateStored func(job.Job) error) error {
	if exceedsJobLimits(encoded) {
		return fmt.Errorf("the dump's job at index %d has more array elements than the limit of %d, or more JSON tokens than %d",
			len(isSeen), maxDumpedJobElements, maxDumpedJobTokens)
	}
	var j dumpedJob
	if err := json.Unmarshal(encoded, &j); err != nil {
		return fmt.Errorf("this is not a whole shardcron dump: the job at index %d: %w", len(isSeen), err)
	}
	if isSeen[j.Name] {
		return fmt.Errorf("the dump has job %q twice", j.Name)
	}
	isSeen[j.Name] = true
	if err := j.validate(validateStored); err != nil {
		return fmt.Errorf("the dump's job %.200q: %w", j.Name, err)
	}
	return nil
}

func exceedsJobLimits(encoded jsontext.Value) bool {
	if len(encoded) <= maxDumpedJobElements {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(encoded), json.DefaultOptionsV1())
	isInShardList, elementCount := false, 0
	for range maxDumpedJobTokens {
		parentKind, _ := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		switch kind := token.Kind(); {
		case err != nil:
			return false
		case kind == '"' && parentKind == '{':
			isInShardList = token.String() == "shards"
		case kind == ']' || kind == '}':
			isInShardList = false
		case parentKind == '[' && !isInShardList: // a full queue of requests can list a million shards, at 8 bytes each
			if elementCount++; elementCount > maxDumpedJobElements {
				return true
			}
		}
	}
	return true
}

func (j *dumpedJob) validate(validateStored func(job.Job) error) error {
	errs := []error{job.CheckName(j.Name, job.MaxNameBytes)}
	checkName := func(name string) {
		if name != j.Name {
			errs = append(errs, fmt.Errorf("its definition is named %q", name))
		}
	}
	if j.Settings != nil && j.Settings.Stored != nil {
		checkName(j.Settings.Stored.Name)
		errs = append(errs, validateStored(*j.Settings.Stored))
	}
	for _, request := range j.Requests {
		if slices.ContainsFunc(request.Shards, func(shard int) bool { return shard < job.AfterHook || shard >= job.MaxShards }) {
			return fmt.Errorf("its request at position %d has a shard outside 0 to %d", request.Position, job.MaxShards-1)
		}
	}
	errs = append(errs, j.validateOutcomes())
	if j.Ledger != nil {
		errs = append(errs, j.Ledger.Validate())
	}
	if j.Plan != nil {
		if err := j.Plan.Validate(); err != nil {
			return err
		}
		checkName(j.Plan.Definition.Name)
	} else if len(j.Checkpoints) > 0 {
		errs = append(errs, errors.New("it has checkpoints and no plan"))
	}
	return errors.Join(errs...)
}

// validateOutcomes rejects a misspelled outcome, a negative count and a range without shards, each of which would hide unresolved runs.
func (j *dumpedJob) validateOutcomes() error {
	ledger := cmp.Or(j.Ledger, &state.Ledger{})
	for _, r := range slices.Concat(ledger.Runs, ledger.Skips) {
		if r.Shards.Len() == 0 {
			return fmt.Errorf("its ledger has a range from %d to %d without shards", r.From, r.To)
		}
		if r.MergedCount < 0 {
			return fmt.Errorf("its ledger has a merged range of %d runs", r.MergedCount)
		}
		if err := checkFinalOutcome(r.Outcome); err != nil {
			return err
		}
	}
	for _, slot := range cmp.Or(j.Plan, &state.Plan{}).Slots {
		for _, progress := range slot.State.Progress {
			for _, r := range progress.OutcomeRanges {
				if err := checkFinalOutcome(r.Outcome); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func checkFinalOutcome(outcome job.Outcome) error {
	if outcome == job.Succeeded || outcome == job.Unknown || outcome == job.Blocked || outcome.NeedsRepair() || outcome.IsPolicySkip() {
		return nil
	}
	return fmt.Errorf("%.40q is not the outcome of a finalized run", outcome)
}
