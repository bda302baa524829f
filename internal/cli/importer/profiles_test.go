package importer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImport_AppliesProfilesAsSpringBoot(t *testing.T) {
	const yml, properties = "application.yml", "application.properties"
	documents := formatDocument("dev", "dev") + formatDocument("prod", "prod")
	legacyDocuments := strings.ReplaceAll(documents, onProfilePrefix, "spring.profiles: ")
	addProfileFiles := func(text string) serviceFiles {
		return serviceFiles{yml, text, "application-dev.yaml", paramPrefix + "dev file", "application-prod.properties", paramPrefix + "prod file"}
	}
	for name, test := range map[string]struct {
		files                    serviceFiles
		profiles, expected, note string
	}{
		"none is active": {
			serviceFiles{yml, baseConfig + documents}, "", "base", `yml:7: the document for "prod" changes jobs`,
		},
		"active in the file": {
			serviceFiles{yml, baseConfig + activePrefix + "dev\n" + documents}, "", "dev", `"prod" changes jobs`,
		},
		"the flag replaces it": {
			serviceFiles{yml, baseConfig + activePrefix + "prod\n" + documents}, "dev", "dev", `"prod" changes jobs`,
		},
		"the flag turns it off": {
			serviceFiles{yml, baseConfig + activePrefix + "prod\n" + documents}, "default", "base", `"prod" changes jobs`,
		},
		"from a placeholder": {
			serviceFiles{yml, baseConfig + activePrefix + "${ENV:dev}\n" + documents}, "", "dev", "${ENV} is replaced",
		},
		"both orders agree":       {serviceFiles{yml, baseConfig + documents}, "dev, prod", "prod", ""},
		"the later document wins": {serviceFiles{yml, baseConfig + documents}, "prod,dev", "prod", "not from application.yml:5"},
		"legacy profile order":    {serviceFiles{yml, baseConfig + legacyDocuments}, "prod,dev", "dev", "not from application.yml:8"},
		"a later common document": {serviceFiles{yml, baseConfig + "---\n" + paramPrefix + "later"}, "", "later", ""},
		"the later file wins":     {addProfileFiles(baseConfig), "prod,dev", "dev file", ""},
		"file overrides document": {addProfileFiles(baseConfig + documents), "dev,prod", "prod file", ""},
		"a file is not chosen": {
			addProfileFiles(baseConfig), "dev", "dev file", `application-prod.properties:1: the profile "prod" changes`,
		},
		"list of active profiles":      {addProfileFiles(baseConfig + activePrefix + "[dev, prod]"), "", "prod file", ""},
		"included profiles come first": {addProfileFiles(baseConfig + "spring.profiles.include: prod"), "dev", "dev file", ""},
		"a group": {
			addProfileFiles(baseConfig + "spring.profiles.group: {live: [prod, live, dev]}"), "live", "dev file", "",
		},
		"the default profile": {serviceFiles{yml, baseConfig + formatDocument("default", "default")}, "", "default", ""},
		"a renamed default": {
			serviceFiles{yml, baseConfig + "spring.profiles.default: dev\n" + formatDocument("dev", "dev")}, "", "dev", "",
		},
		"properties override YAML":          {serviceFiles{yml, baseConfig, properties, paramPrefix + "properties"}, "", "properties", ""},
		"imported properties override YAML": {serviceFiles{properties, paramPrefix + "properties", yml, baseConfig}, "", "properties", ""},
		"only a profile has jobs":           {serviceFiles{yml, activePrefix + "prod", "application-prod.yml", baseConfig}, "", "base", ""},
		"a profile's file is named": {
			serviceFiles{"application-prod.yml", paramPrefix + "prod", yml, baseConfig + activePrefix + "dev"}, "", "prod", "",
		},
		"another name": {
			serviceFiles{"billing.yml", baseConfig, "billing-eu.yml", paramPrefix + "eu", yml, paramPrefix + "other"}, "eu", "eu", "",
		},
		"documents in properties": {
			serviceFiles{properties, baseConfig + strings.ReplaceAll(documents, "---", "#---")}, "dev", "dev", "properties:7: ",
		},
		"a separator by a comment": {
			serviceFiles{properties, onProfilePrefix + "dev\n" + commandLine + "# c\n#---\n" + onProfilePrefix + "eu"}, "eu", "", "starts no document",
		},
		"an empty value clears": {serviceFiles{yml, baseConfig + formatDocument("dev", "")}, "dev", "", ""},
		"any of a list":         {serviceFiles{yml, baseConfig + formatDocument("[eu, us]", "list")}, "us", "list", ""},
		"a negation":            {serviceFiles{yml, baseConfig + formatDocument("'!prod'", "not prod")}, "", "not prod", ""},
		"an expression holds":   {serviceFiles{yml, baseConfig + formatDocument("prod & (eu-1 | us)", "x")}, "prod,eu-1", "x", ""},
		"an expression fails": {
			serviceFiles{yml, baseConfig + formatDocument("prod & !us", "x")}, "prod,us", "base", "is not applied",
		},
		"through a placeholder": {
			serviceFiles{yml, commandLine + paramPrefix + "${p:base}", "application-eu.yml", "p: eu"}, "", "base", `"eu" changes jobs`,
		},
		"profile changes no job": {
			serviceFiles{yml, baseConfig, "application-eu.yml", "server.port: 1\n" + baseConfig}, "", "base", "",
		},
		"missing profile": {
			serviceFiles{yml, baseConfig + activePrefix + "prod"}, "", "base", `"prod" is active, but no document or file`,
		},
		"invalid inactive file": {serviceFiles{yml, baseConfig, "application-eu.yml", "\ta: b"}, "", "base", "could not be read"},
		"a platform": {
			serviceFiles{yml, baseConfig + "---\nspring.config.activate.on-cloud-platform: kubernetes\n" + paramPrefix + "k"}, "", "base", "on the platform",
		},
		"an import": {serviceFiles{yml, baseConfig + "spring.config.import: jobs.yml"}, "", "base", "is not followed"},
		"a plain job under a key": {
			serviceFiles{yml, "my: {jobName: a, props.script.command.line: x}", "application-eu.yml", "my.job-parameter: eu"}, "eu", "eu", "",
		},
		"a list is replaced whole": {
			serviceFiles{yml, "my: [{jobName: a, jobParameter: a}, {jobName: b}]", "application-eu.yml", "my: [{jobName: c, props.script.command.line: x}]"}, "eu", "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			actual, notes := importParam(t, test.files, test.profiles)
			require.Equal(t, test.expected, actual)
			require.Contains(t, notes, test.note)
			if test.note == "" {
				require.Equal(t, "[]", notes)
			}
		})
	}
}

func TestImport_RejectsInvalidProfiles(t *testing.T) {
	const yml = "application.yml"
	for _, test := range []struct {
		files              serviceFiles
		profiles, expected string
	}{
		{serviceFiles{yml, baseConfig + formatDocument("prod", "x"), "application-eu.yml", ""}, "prd", `profile "prd"; the profiles are eu, prod`},
		{serviceFiles{"crontab", "@daily x"}, "prod", "has no profiles"},
		{serviceFiles{"application.properties", baseConfig + activePrefix + "@env@"}, "", `:3: "@env@" is not a valid profile name`},
		{serviceFiles{yml, baseConfig + activePrefix + "${ENV}"}, "", "needs the value of ${ENV}; choose with --profile"},
		{serviceFiles{yml, baseConfig + formatDocument("prod &", "x")}, "", `:4: "prod &" is not a list of profiles`},
		{serviceFiles{yml, baseConfig + formatDocument("${ENV}", "x")}, "", "is not a list of profiles"},
		{serviceFiles{yml, baseConfig, "application-eu.yml", "\ta: b"}, "eu", "application-eu.yml:1: not valid YAML"},
		{serviceFiles{yml, baseConfig, "application.properties", "a=b\nc=C:\\users"}, "", "application.properties:2: not a valid property"},
		{serviceFiles{yml, baseConfig, "application-eu.yml", "spring.profiles.include: db", "application-db.yml", ""}, "eu", "--profile eu,db"},
		{serviceFiles{yml, baseConfig, "application-default.yml", activePrefix + "db", "application-db.yml", ""}, "", "--profile default,db"},
		{serviceFiles{yml, "server.port: 1", "application-eu.yml", baseConfig}, "", `the profile "eu" changes jobs`},
	} {
		_, err := test.files.importFirst(test.profiles)
		require.ErrorContains(t, err, test.expected, "%q", test.files)
	}
}
