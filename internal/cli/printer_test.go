package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

func TestPrintTable_AlignsAndTruncatesByDisplayWidth(t *testing.T) {
	var actual strings.Builder
	jobs := newTable("JOB", "GROUP", "STATE", "NOTE")
	jobs.addRow("订单同步", "", "failing", strings.Repeat("长", 30))
	jobs.addRow("a\tb", "", "running", "")
	(&printer{writer: &actual, width: 50}).printTable(jobs)
	expected := "JOB       STATE    NOTE\n" +
		"订单同步  failing  " + strings.Repeat("长", 15) + "…\n" +
		`a\tb      running  -` + "\n"
	require.Equal(t, expected, actual.String())
}

func TestReportExit_PrintsTruncationHintOnce(t *testing.T) {
	for width, expectedHintCount := range map[int]int{80: 1, 200: 0, 0: 0} {
		var stdout, stderr strings.Builder
		a := &app{stdout: &printer{writer: &stdout, width: width}, stderr: &printer{writer: &stderr}}
		reasons := newTable("REASON")
		reasons.addRow(strings.Repeat("x", 100))
		a.stdout.printTable(reasons)
		a.stdout.printTable(reasons)
		a.reportExit(nil, nil)
		require.Equal(t, expectedHintCount, strings.Count(stderr.String(), "| cat"), "width %d:\n%s", width, &stderr)
		require.Equal(t, expectedHintCount > 0, strings.Contains(stdout.String(), "…"), "width %d:\n%s", width, &stdout)
	}
}

func FuzzPrinter_EscapesTerminalControls(f *testing.F) {
	for _, seed := range []string{"\x1b[2J", "\x9b2J", "\u009b2J", "a\rb\n", "\u202eevil", "\x7f\u2028", "家族👨‍👩‍👧"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var textOutput, jsonOutput strings.Builder
		p := &printer{writer: &textOutput, width: 30}
		cells := newTable("A", "B")
		cells.addRow(text, text)
		p.printTable(cells)
		p.printLinef("%s", text)
		require.LessOrEqual(t, strings.Count(textOutput.String(), "\n"), 3, "line count for %q", text)
		p.printBlock("", text)
		require.NoError(t, (&printer{writer: &jsonOutput}).printJSON(text))
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(jsonOutput.String()), &decoded))
		require.Equal(t, string([]rune(text)), decoded)
		for _, r := range textOutput.String() + jsonOutput.String() {
			require.False(t, r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control), "%q in %q is not escaped", r, text)
		}
	})
}
