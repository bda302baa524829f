package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardcron/shardcron/internal/util/inputparse"
)

// readInput returns the content of path, or of standard input for "-", and a name for error messages.
func (a *app) readInput(path string, limit int64) (name string, content []byte, err error) {
	name, source := "stdin", a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		name, source = path, file
	}
	a.signals.unsubscribe() // the read cannot be canceled, so let Ctrl-C terminate the process
	defer a.signals.subscribe()
	content, err = io.ReadAll(io.LimitReader(source, limit+1))
	if err == nil && int64(len(content)) > limit {
		err = fmt.Errorf("%s is longer than %d bytes", name, limit)
	}
	return name, content, err
}

// readTextInput is readInput followed by decoding to UTF-8.
func (a *app) readTextInput(path string, limit int64) (name string, text []byte, err error) {
	if name, text, err = a.readInput(path, limit); err != nil {
		return name, nil, err
	}
	if text, err = inputparse.DecodeText(text); err != nil || !utf8.Valid(text) {
		return name, nil, fmt.Errorf("%s is not UTF-8 text", name)
	}
	return name, text, nil
}

func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return inputparse.DecodeText(content)
}

// loadCertPool reads the CA certificates at path, which is the value of flag.
func loadCertPool(path, flag string) (*x509.CertPool, error) {
	pem, err := readPEM(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s: %s contains no PEM certificate", flag, path)
	}
	return pool, nil
}

// writeNewFile fails if path exists, and removes a partially written file.
func writeNewFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; remove it or choose another name", path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// registerPathCompletion enables path completion for each flag whose usage names a file, directory or database.
func registerPathCompletion(cmd *cobra.Command, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if valueName, _ := pflag.UnquoteUsage(flag); valueName == "file" || valueName == "directory" || valueName == "database" {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, completeFiles) // fails only for an unknown flag
		}
	})
}

func completeFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}
