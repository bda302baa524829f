// Package safety tests the defaults that keep results right under etcd faults and bad handlers, on a real etcd.
package safety
