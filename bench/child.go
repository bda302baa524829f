package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// childArgument is the command-line argument that makes the program an RPC server for its parent.
const childArgument = "child"

// Empty is the argument or reply of an RPC method that has none.
type Empty struct{}

type pipeConn struct {
	io.Reader
	io.WriteCloser
}

// serveParent returns when the parent closes the pipe or dies.
func serveParent() error {
	server := rpc.NewServer()
	if err := errors.Join(server.Register(&Etcd{}), server.Register(&Node{}), server.Register(&TaskNode{}), server.Register(&Profiler{})); err != nil {
		return err
	}
	server.ServeConn(pipeConn{os.Stdin, os.Stdout})
	return nil
}

// Profiler profiles a child process.
type Profiler struct {
	prefix  string
	cpuFile *os.File
}

// Start begins the CPU profile, in a file whose name starts with prefix.
func (p *Profiler) Start(prefix string, _ *Empty) (err error) {
	p.prefix = prefix
	if p.cpuFile, err = os.Create(prefix + ".cpu.prof"); err != nil {
		return err
	}
	return pprof.StartCPUProfile(p.cpuFile)
}

// Stop ends the CPU profile and writes one of the heap.
func (p *Profiler) Stop(Empty, *Empty) error {
	pprof.StopCPUProfile()
	heap, err := os.Create(p.prefix + ".heap.prof")
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.WriteHeapProfile(heap), heap.Close(), p.cpuFile.Close())
}

// child is the parent's handle on a child process of this program.
type child struct {
	name    string
	command *exec.Cmd
	client  *rpc.Client
	process *process.Process
}

// startChild starts a copy of this program, which is killed when the cluster closes.
func (c *cluster) startChild(name string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self, childArgument)
	command.Stderr = os.Stderr
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	started := &child{name, command, rpc.NewClient(pipeConn{out, in}), &process.Process{Pid: int32(command.Process.Pid)}}
	c.cleanups = append(c.cleanups, started.kill)
	return started, nil
}

func (c *child) call[Reply any](ctx context.Context, method string, args any) (Reply, error) {
	var reply, zero Reply
	select {
	case result := <-c.client.Go(method, args, &reply, nil).Done:
		if result.Error != nil {
			return zero, fmt.Errorf("%s: %s: %w", c.name, method, result.Error)
		}
		return reply, nil
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// callAll calls method on all children concurrently.
func callAll[Reply any](ctx context.Context, children []*child, method string, args any) ([]Reply, error) {
	replies := make([]Reply, len(children))
	return replies, runConcurrently(len(children), func(i int) (err error) {
		replies[i], err = children[i].call[Reply](ctx, method, args)
		return err
	})
}

// kill is both the crash under test and the normal shutdown, since a child's data is discarded.
func (c *child) kill() {
	_ = c.command.Process.Kill() // it may have exited
	_ = c.command.Wait()
}

// readMemoryMB returns the resident size, or zero after the process has exited.
func (c *child) readMemoryMB() float64 {
	info, err := c.process.MemoryInfo()
	if err != nil {
		return 0
	}
	return float64(info.RSS) / 1e6
}

func readCPUTime(children ...*child) (total time.Duration, err error) {
	for _, c := range children {
		times, err := c.process.Times()
		if err != nil {
			return 0, fmt.Errorf("%s: %w", c.name, err)
		}
		total += time.Duration((times.User + times.System) * float64(time.Second))
	}
	return total, nil
}
