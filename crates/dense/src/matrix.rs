//! Rectangles of a matrix. Two that share columns interleave in memory, which slices cannot say.

use bytemuck::Pod;
use memmap2::{Advice, MmapMut};
use std::marker::PhantomData;
use std::ops::Range;

/// Zeroed memory in huge pages, where the kernel has them. A page lands near the thread that first
/// writes it.
pub struct Storage<T> {
    memory: MmapMut,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Storage<T> {
    /// Room for so many elements.
    pub fn new(length: usize) -> std::io::Result<Self> {
        let memory = MmapMut::map_anon(length.max(1) * size_of::<T>())?;
        // A kernel without them refuses, and `node info` shows that.
        let _ = memory.advise(Advice::HugePage);
        Ok(Self {
            memory,
            length,
            element: PhantomData,
        })
    }
}

impl<T: Pod> std::ops::Deref for Storage<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.memory)[..self.length]
    }
}

impl<T: Pod> std::ops::DerefMut for Storage<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.memory)[..self.length]
    }
}

/// Where a rectangle lies.
#[derive(Clone, Copy)]
pub(crate) struct Shape<T> {
    pub start: *mut T,
    pub rows: usize,
    pub columns: usize,
    /// The elements from one column's start to the next one's.
    pub stride: usize,
}

impl<T: Copy> Shape<T> {
    fn new(start: *mut T, length: usize, rows: usize, columns: usize, stride: usize) -> Self {
        assert!(rows <= stride);
        assert!(rows == 0 || columns == 0 || (columns - 1) * stride + rows <= length);
        Self {
            start,
            rows,
            columns,
            stride,
        }
    }

    fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows);
        assert!(columns.start <= columns.end && columns.end <= self.columns);
        let offset = columns.start * self.stride + rows.start;
        Self {
            start: self.start.wrapping_add(offset),
            rows: rows.len(),
            columns: columns.len(),
            stride: self.stride,
        }
    }

    fn column(self, column: usize) -> *mut [T] {
        let start = self.part(0..self.rows, column..column + 1).start;
        std::ptr::slice_from_raw_parts_mut(start, self.rows)
    }
}

/// A rectangle that is read.
#[derive(Clone, Copy)]
pub struct Block<'a, T> {
    pub(crate) shape: Shape<T>,
    /// Whether a product takes its transpose.
    pub(crate) is_transposed: bool,
    elements: PhantomData<&'a [T]>,
}

/// A rectangle that is written. No other rectangle has any of its elements.
pub struct BlockMut<'a, T> {
    pub(crate) shape: Shape<T>,
    elements: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a shared slice.
unsafe impl<T: Sync> Send for Block<'_, T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for Block<'_, T> {}
// SAFETY: it stands for an exclusive slice.
unsafe impl<T: Send> Send for BlockMut<'_, T> {}

impl<'a, T: Copy> Block<'a, T> {
    /// The matrix in a slice.
    pub fn new(elements: &'a [T], rows: usize, columns: usize, stride: usize) -> Self {
        let start = elements.as_ptr().cast_mut();
        Self::of(Shape::new(start, elements.len(), rows, columns, stride))
    }

    fn of(shape: Shape<T>) -> Self {
        Self {
            shape,
            is_transposed: false,
            elements: PhantomData,
        }
    }

    /// Its rows, as it is stored.
    pub fn rows(&self) -> usize {
        self.shape.rows
    }

    /// Its columns, as it is stored.
    pub fn columns(&self) -> usize {
        self.shape.columns
    }

    /// Some of its rows and columns, as it is stored.
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let shape = self.shape.part(rows, columns);
        Self { shape, ..self }
    }

    /// The same elements, of which a product takes the transpose.
    pub fn transposed(self) -> Self {
        Self {
            is_transposed: !self.is_transposed,
            ..self
        }
    }

    /// One column, as it is stored.
    pub fn column(self, column: usize) -> &'a [T] {
        // SAFETY: the column lies within the rectangle, which is borrowed for so long.
        unsafe { &*self.shape.column(column) }
    }
}

impl<'a, T: Copy> BlockMut<'a, T> {
    /// The matrix in a slice.
    pub fn new(elements: &'a mut [T], rows: usize, columns: usize, stride: usize) -> Self {
        let length = elements.len();
        let start = elements.as_mut_ptr();
        Self::of(Shape::new(start, length, rows, columns, stride))
    }

    fn of(shape: Shape<T>) -> Self {
        Self {
            shape,
            elements: PhantomData,
        }
    }

    /// Its rows.
    pub fn rows(&self) -> usize {
        self.shape.rows
    }

    /// Its columns.
    pub fn columns(&self) -> usize {
        self.shape.columns
    }

    /// All of it, to read.
    pub fn read(&self) -> Block<'_, T> {
        Block::of(self.shape)
    }

    /// Some of its rows and columns, for a while.
    pub fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> BlockMut<'_, T> {
        BlockMut::of(self.shape.part(rows, columns))
    }

    /// The rows before this one, and the rest.
    pub fn split_at_row(self, row: usize) -> (Self, Self) {
        let Shape { rows, columns, .. } = self.shape;
        let upper = self.shape.part(0..row, 0..columns);
        let lower = self.shape.part(row..rows, 0..columns);
        (Self::of(upper), Self::of(lower))
    }

    /// The columns before this one, and the rest.
    pub fn split_at_column(self, column: usize) -> (Self, Self) {
        let Shape { rows, columns, .. } = self.shape;
        let left = self.shape.part(0..rows, 0..column);
        let right = self.shape.part(0..rows, column..columns);
        (Self::of(left), Self::of(right))
    }

    /// One column.
    pub fn column(&mut self, column: usize) -> &mut [T] {
        // SAFETY: the column lies within the rectangle, which is borrowed for so long.
        unsafe { &mut *self.shape.column(column) }
    }

    /// Exchanges two columns.
    pub fn swap_columns(&mut self, one: usize, other: usize) {
        if one != other {
            let all = self.part(0..self.rows(), 0..self.columns());
            let (mut left, mut right) = all.split_at_column(one.max(other));
            left.column(one.min(other)).swap_with_slice(right.column(0));
        }
    }

    /// Takes the elements of a rectangle of the same size.
    pub fn copy_from(&mut self, source: Block<T>) {
        assert_eq!(self.columns(), source.columns());
        for column in 0..self.columns() {
            self.column(column).copy_from_slice(source.column(column));
        }
    }
}
