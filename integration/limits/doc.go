// Package limits tests each documented limit from both sides. A value at the limit works on a real
// etcd, also after a takeover, and a value over it is rejected with an error that names the limit.
package limits
