# The summary's first column, which IOR also prints as "Max Write" and "Max Read": the best repetition.
reject: Incorrect data on
figures:
  write: {after: '^ *Operation +Max\(MiB\)', until: '^ *access ', pattern: '^ *write +([\d.]+) ', unit: MiB/s, better: higher}
  read: {after: '^ *Operation +Max\(MiB\)', until: '^ *access ', pattern: '^ *read +([\d.]+) ', unit: MiB/s, better: higher}
