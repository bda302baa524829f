// Package failures tests failure records, verification, stuck runs and deadlines through the Client, on a real etcd.
package failures
