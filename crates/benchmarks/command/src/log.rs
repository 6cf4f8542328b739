//! Passes on the start and the end of a program's output.

use std::collections::VecDeque;
use std::io::Write;

/// Together these fit in what an agent keeps of a log.
const HEAD_BYTES: usize = 256 << 10;
const TAIL_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Log {
    head_bytes: usize,
    tail: VecDeque<String>,
    tail_bytes: usize,
    lines_left_out: usize,
}

fn print(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

impl Log {
    pub fn add(&mut self, line: String) {
        if self.head_bytes < HEAD_BYTES {
            self.head_bytes += line.len() + 1;
            print(&line);
            return;
        }
        self.tail_bytes += line.len() + 1;
        self.tail.push_back(line);
        while self.tail_bytes > TAIL_BYTES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_bytes -= oldest.len() + 1;
            self.lines_left_out += 1;
        }
    }

    pub fn finish(self) {
        if self.lines_left_out > 0 {
            print(&format!("[{} lines are left out]", self.lines_left_out));
        }
        for line in &self.tail {
            print(line);
        }
    }
}
