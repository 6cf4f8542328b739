# The mean over the iterations, which is the last column but one. An operation that did not run has zeros.
reject: 'ERROR: verifying the data'
figures:
  operations:
    after: '^ *SUMMARY( rate.*)?: '
    until: '^ *SUMMARY'
    pattern: '^\s*(?<name>(?:File|Directory|Tree) [a-z]+) *:?(?: +[\d.]+)+ +(?<value>[\d.]+) +[\d.]+ *$'
    unit: op/s
    better: higher
    omit_zero: true
