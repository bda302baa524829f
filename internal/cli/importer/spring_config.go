package importer

import (
	"cmp"
	"slices"
	"strings"
)

// springConfig is the result of merging documents, as a Spring Boot service does.
type springConfig struct {
	settings     []setting
	settingsByID map[string]setting
	// referencedIDs are the ids outside elasticjob.jobs that the jobs depend on.
	referencedIDs map[string]bool
	// isForXML means that settingsByID is indexed by the exact key, since only Spring Boot accepts other spellings.
	isForXML bool
}

// mergeDocuments lets later documents override earlier ones key by key. A list is replaced as a whole.
func mergeDocuments(documents []document) *springConfig {
	getMergeKey := func(s setting) string {
		if i := slices.IndexFunc(s.path, isIndex); i >= 0 {
			s.path = s.path[:i]
		}
		return s.id()
	}
	var orderedKeys []string
	settingsByKey := map[string][]setting{}
	for _, d := range documents {
		for _, group := range groupBy(d.settings, getMergeKey) {
			name := getMergeKey(group[0])
			if settingsByKey[name] == nil {
				orderedKeys = append(orderedKeys, name)
			}
			settingsByKey[name] = group
		}
	}
	config := &springConfig{settingsByID: map[string]setting{}, referencedIDs: map[string]bool{}}
	for _, name := range orderedKeys {
		for _, s := range settingsByKey[name] {
			config.settings = append(config.settings, s)
			config.settingsByID[s.id()] = s
		}
	}
	return config
}

// affectsJobs is accurate only after the jobs have been converted, which fills referencedIDs.
func (config *springConfig) affectsJobs(s setting) bool {
	return s.isSpringJobSetting() || isPlainJobName(s) || config.referencedIDs[s.id()]
}

// convertSpringBoot converts the jobs under requestedProfiles or, if it is empty, spring.profiles.active.
func (c *converter) convertSpringBoot(documents []document, requestedProfiles []string) error {
	for _, d := range documents {
		if d.readErr != nil && d.fileProfile == "" {
			return d.readErr
		}
	}
	active, err := c.resolveProfiles(documents, requestedProfiles)
	if err != nil {
		return err
	}
	var applied, unapplied []document
	for _, d := range documents {
		switch matches, err := d.matchesProfiles(active); {
		case err != nil:
			return err
		case !matches || d.onPlatform.value != "":
			unapplied = append(unapplied, d)
		case d.readErr != nil:
			return d.readErr
		default:
			applied = append(applied, d)
		}
	}
	if err := checkNestedProfiles(applied, active, listKnownProfiles(documents)); err != nil {
		return err
	}
	if !isOnlyDefault(active) {
		c.profiles = active
	}
	config, alternateConfig := mergeInOrder(applied, active)
	c.convertSpringJobs(config)
	c.addPrecedenceNotes(config, alternateConfig)
	for _, d := range applied {
		if s := d.findSetting("spring.config.import"); s.value != "" {
			c.addNote(s.position, "spring.config.import is not followed; if what it names changes jobs, copy that into this file")
		}
	}
	for _, d := range unapplied {
		c.addUnappliedNote(config, d)
	}
	return nil
}

func isOnlyDefault(active []string) bool { return slices.Equal(active, []string{"default"}) }

// checkNestedProfiles rejects a profile that activates another, which Spring Boot allowed until 2.4.
func checkNestedProfiles(applied []document, active, known []string) error {
	ids := []string{includedProfilesID}
	if isOnlyDefault(active) { // once a profile is active, Spring Boot ignores a nested spring.profiles.active
		ids = append(ids, activeProfilesID)
	}
	for _, d := range applied {
		list := d.findSetting(ids...)
		missing := slices.DeleteFunc(splitList(list.value), func(name string) bool {
			return slices.Contains(active, name) || !slices.Contains(known, name)
		})
		if d.isConditional() && len(missing) > 0 {
			return list.position.errorf("a profile's own %s is not followed; import with --profile %s",
				list.key(), strings.Join(slices.Concat(active, missing), ","))
		}
	}
	return nil
}

// mergeInOrder merges by the precedence of the Spring Boot version that the documents are written for, and returns the other
// version's result as alternateConfig. Files always follow the order of the profiles. Documents within a file did so until
// 2.4, and follow their order in the file since.
func mergeInOrder(applied []document, active []string) (config, alternateConfig *springConfig) {
	mergeBy := func(rank func(document) int) *springConfig {
		slices.SortStableFunc(applied, func(a, b document) int { return cmp.Compare(rank(a), rank(b)) })
		return mergeDocuments(applied)
	}
	byDocumentOrder := mergeBy(func(d document) int { return slices.Index(active, d.fileProfile) })
	if !slices.ContainsFunc(applied, document.isConditional) {
		return byDocumentOrder, byDocumentOrder
	}
	// The sort is stable, so a profile's file stays after that profile's documents.
	byProfileOrder := mergeBy(func(d document) int {
		rank := -1
		for _, name := range d.listProfileNames() {
			rank = max(rank, slices.Index(active, name))
		}
		return rank
	})
	if slices.ContainsFunc(applied, func(d document) bool { return d.onProfile.id() == legacyOnProfileID }) {
		return byProfileOrder, byDocumentOrder
	}
	return byDocumentOrder, byProfileOrder
}
