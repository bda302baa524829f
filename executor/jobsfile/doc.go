// Package jobsfile parses a YAML file of script and HTTP jobs and applies it to a scheduler.
//
// A file with any problem is rejected, and every problem is reported with its line. Environment
// variables are substituted only into what stays on the node: a script's env and dir, and a
// request. Nothing that is stored in etcd can name a command or an address; a stored job can
// choose only among the handlers that the file offers.
package jobsfile
