package importer

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// textEdit replaces the bytes of a command from start up to end.
type textEdit struct {
	start, end uint
	text       string
}

// backgroundWork is what a command does asynchronously.
type backgroundWork struct {
	statements []*syntax.Stmt
	disowns    []*syntax.CallExpr
	// redirects are &> and &>>, which dash reads as a & and a redirection.
	redirects []*syntax.Redirect
	// isNested means that the argument of a -c option starts background work.
	isNested bool
	// usesPID means that the command reads $!, so it depends on which process runs in the background.
	usesPID bool
}

func findBackgroundWork(command *syntax.File) (work backgroundWork) {
	for node := range syntax.Preorder(command) {
		switch node := node.(type) {
		case *syntax.Stmt:
			if node.Background {
				work.statements = append(work.statements, node)
			}
		case *syntax.Redirect:
			if node.Op == syntax.RdrAll || node.Op == syntax.AppAll {
				work.redirects = append(work.redirects, node)
			}
		case *syntax.ParamExp:
			work.usesPID = work.usesPID || node.Param != nil && node.Param.Value == "!"
		case *syntax.CallExpr:
			if isDetachBuiltin(node) {
				work.disowns = append(work.disowns, node)
			}
			work.isNested = work.isNested || hasNestedBackgroundWork(listWords(node))
		}
	}
	return work
}

func isDetachBuiltin(node syntax.Node) bool {
	words := listWords(node)
	return len(words) > 0 && words[0] == "disown"
}

func hasNestedBackgroundWork(words []string) bool {
	for i := 2; i < len(words); i++ {
		isCommand := strings.HasPrefix(words[i-1], "-") && strings.HasSuffix(words[i-1], "c") && strings.Contains(words[i], "&")
		if !isCommand {
			continue
		}
		work := findBackgroundWork(cmp.Or(parseShell(words[i]), &syntax.File{}))
		if len(work.statements) > 0 || work.isNested || len(work.redirects) > 0 && !isBashLike(words[i-2]) {
			return true
		}
	}
	return false
}

func isBashLike(shell string) bool { return path.Base(shell) == "bash" || path.Base(shell) == "zsh" }

// awaitBackgroundWork rewrites command so that it ends only when its background work has. Cron lets such work finish,
// whereas a script's processes are killed when it exits. An empty shell is /bin/sh.
func (c *converter) awaitBackgroundWork(spec *jobSpec, command string, parsed *syntax.File, shell string) string {
	if !strings.Contains(command, "&") {
		return command
	}
	work := findBackgroundWork(parsed)
	var edits []textEdit
	if !isBashLike(shell) && len(work.redirects) > 0 {
		c.addNote(spec.position, "&> is written as > and 2>&1, since some versions of /bin/sh read it as a & that starts background work")
		for _, redirect := range work.redirects {
			start, end := redirect.OpPos.Offset(), redirect.End().Offset()
			separator := " " // in job 2&>log, the 2 must not become a descriptor
			if start == 0 || command[start-1] == ' ' {
				separator = ""
			}
			edits = append(edits, textEdit{start, start + 1, separator}, textEdit{end, end, " 2>&1"})
		}
	}
	if len(work.statements) == 0 && !work.isNested {
		return applyEdits(command, edits)
	}
	if edit, found := findFinalAmpersand(command, parsed.Stmts, ""); found && len(work.statements) == 1 && !work.isNested {
		c.addNote(spec.position, "the & is omitted, so that the run lasts as long as the command and has its exit status")
		edits = slices.DeleteFunc(edits, func(other textEdit) bool { return other.end > edit.start && other.end <= edit.end })
		return applyEdits(command, append(edits, edit))
	}
	descriptors := slices.DeleteFunc([]string{"9", "8", "7", "6", "5", "4", "3"}, func(digit string) bool {
		return strings.Contains(command, digit+">") || strings.Contains(command, digit+"<") || strings.Contains(command, "&"+digit)
	})
	if len(descriptors) < 2 {
		spec.skipf("it starts background work, and waiting for that needs two unused file descriptors from 3 to 9")
		return command
	}
	statusFD, outputFD := descriptors[0], descriptors[1]
	note := "the command is wrapped so that the run waits for its background work"
	if work.usesPID || work.isNested {
		note += "; a failure of that work may not fail the run"
	}
	c.addNote(spec.position, "%s", note)
	edits = append(edits, work.listStatusEdits(statusFD)...)
	// A trailing comment would hide the rest of the wrapper.
	command = applyEdits(command, append(edits, textEdit{parsed.End().Offset(), uint(len(command)), ""}))
	// Every descendant inherits statusFD, so the command substitution ends with the last of them, in whichever subshell.
	return fmt.Sprintf("exec %[2]s>&1; set -- $( ( %[3]s ) %[1]s>&1 >&%[2]s || echo $?); exit ${1:-0}", statusFD, outputFD, command)
}

// listStatusEdits makes each background statement write a nonzero exit status to statusFD.
func (work backgroundWork) listStatusEdits(statusFD string) (edits []textEdit) {
	for _, call := range work.disowns { // dash has no disown
		edits = append(edits, textEdit{call.Args[0].Pos().Offset(), call.Args[0].End().Offset(), ":"})
	}
	if work.usesPID {
		return edits
	}
	for _, statement := range work.statements {
		start, end := statement.Pos().Offset(), statement.Semicolon.Offset()
		edits = append(edits, textEdit{start, start, "{ ( "}, textEdit{end, end, ") || echo $? >&" + statusFD + "; } "})
	}
	return edits
}

// findFinalAmpersand returns the edit that runs the last of statements in the foreground, if it is in the background and
// nothing of effect follows it. terminator ends the list in place of the &.
func findFinalAmpersand(command string, statements []*syntax.Stmt, terminator string) (textEdit, bool) {
	for _, statement := range slices.Backward(statements) {
		if statement.Background {
			start := len(strings.TrimRight(command[:statement.Semicolon.Offset()], " \t"))
			if strings.HasSuffix(command[:start], `\`) { // the space may be escaped
				start = int(statement.Semicolon.Offset())
			}
			end := statements[len(statements)-1].End().Offset()
			if strings.HasPrefix(command[end:], "#") { // without a space, the comment would join the last word
				terminator += " "
			}
			return textEdit{uint(start), end, terminator}, true
		}
		if hasNoEffect(statement) {
			continue
		}
		if statement != statements[len(statements)-1] || statement.Negated {
			break
		}
		switch inner := statement.Cmd.(type) {
		case *syntax.Subshell:
			return findFinalAmpersand(command, inner.Stmts, "")
		case *syntax.Block:
			return findFinalAmpersand(command, inner.Stmts, ";")
		case *syntax.IfClause:
			return findFinalAmpersand(command, inner.Then, ";")
		case *syntax.BinaryCmd:
			return findFinalAmpersand(command, []*syntax.Stmt{inner.Y}, "")
		}
		break
	}
	return textEdit{}, false
}

// hasNoEffect reports whether statement is a disown or has no command, and redirects to no file but /dev/null.
func hasNoEffect(statement *syntax.Stmt) bool {
	return (statement.Cmd == nil || isDetachBuiltin(statement.Cmd)) && !slices.ContainsFunc(statement.Redirs, func(r *syntax.Redirect) bool {
		return r.Op != syntax.DplOut && r.Word.Lit() != "/dev/null"
	})
}

// applyEdits applies edits, which must not overlap.
func applyEdits(text string, edits []textEdit) string {
	slices.SortStableFunc(edits, func(a, b textEdit) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	var edited strings.Builder
	var offset uint
	for _, edit := range edits {
		edited.WriteString(text[offset:edit.start] + edit.text)
		offset = edit.end
	}
	return edited.String() + text[offset:]
}
