# dcgmi diag, which gives verdicts and no figures.
expect: '\| +(GPU ?\d+: )?Pass\b'
reject: '\| +(GPU ?\d+: )?Fail\b'
