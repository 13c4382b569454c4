//! Lists a type map entry by entry, as the standard defines it, and checks a datatype against it.

use mpi_dataloop::{
    Axis, Class, Constructor, Cursor, Datatype, Distribution, Order, Predefined, Signature,
};

/// Basic types and markers with their displacements, in integers too wide to overflow.
type Entries = Vec<(Predefined, i128)>;

#[derive(Default)]
struct Map {
    entries: Entries,
    /// The furthest end of a structure's padding.
    padded: Option<i128>,
}

impl Map {
    fn of(entries: Entries) -> Self {
        Self { entries, padded: None }
    }

    fn add(&mut self, other: &Self, at: i128) {
        self.entries.extend(other.entries.iter().map(|entry| (entry.0, entry.1 + at)));
        self.padded = self.padded.max(other.padded.map(|end| end + at));
    }

    /// Makes it a structure.
    fn pad(mut self) -> Self {
        let alignment = self.entries.iter().map(|entry| entry.0.alignment()).max().unwrap_or(1);
        let (lb, ub) = bounds(&self);
        let has_data = self.entries.iter().any(|entry| entry.0.size() > 0);
        self.padded = has_data.then(|| ub + (lb - ub).rem_euclid(alignment as i128));
        self
    }
}

/// The lower and the upper bound.
fn bounds(Map { entries, padded }: &Map) -> (i128, i128) {
    let marked =
        |marker| entries.iter().filter(move |entry| entry.0 == marker).map(|entry| entry.1);
    let lowest = entries.iter().map(|entry| entry.1).min().unwrap_or(0);
    let highest = entries.iter().map(|entry| entry.1 + entry.0.size() as i128).max().max(*padded);
    let has_data = entries.iter().any(|entry| entry.0.size() > 0);
    let ub = marked(Predefined::Ub).max().or(highest.filter(|_| has_data));
    (marked(Predefined::Lb).min().unwrap_or(lowest), ub.unwrap_or(0))
}

fn extent(map: &Map) -> i128 {
    let (lb, ub) = bounds(map);
    ub - lb
}

fn resized(mut map: Map, lb: i128, extent: i128) -> Map {
    map.entries.retain(|entry| entry.0.size() > 0);
    map.entries.extend([(Predefined::Lb, lb), (Predefined::Ub, lb + extent)]);
    map
}

/// Gives up, with `None`, when the steps that it has left run out.
struct Interpreter(usize);

impl Interpreter {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.checked_sub(steps)?;
        Some(())
    }

    /// Blocks of `of` with displacements in bytes, or else in extents.
    fn blocks(
        &mut self,
        of: &Datatype,
        bytes: bool,
        blocks: impl Iterator<Item = (usize, i128)>,
    ) -> Option<Map> {
        let (old, mut map) = (self.map(of)?, Map::default());
        let extent = extent(&old);
        for (length, at) in blocks {
            self.spend(length.checked_mul(old.entries.len() + 1)?.checked_add(1)?)?;
            let at = if bytes { at } else { at.checked_mul(extent)? };
            for i in 0..length as i128 {
                map.add(&old, at + i * extent);
            }
        }
        Some(map)
    }

    /// The elements of an array whose index in every dimension is `selected`.
    fn array(
        &mut self,
        of: &Datatype,
        mut sizes: Vec<(usize, usize)>,
        order: Order,
        selected: impl Fn(usize, usize) -> bool,
    ) -> Option<Map> {
        if order == Order::C {
            sizes.reverse();
        }
        let total = sizes.iter().try_fold(1usize, |total, size| total.checked_mul(size.1))?;
        self.spend(total)?;
        let elements = (0..total).filter(|&element| {
            let mut rest = element;
            sizes.iter().all(|&(dimension, size)| {
                let index = rest % size;
                rest /= size;
                selected(dimension, index)
            })
        });
        let map = self.blocks(of, false, elements.map(|element| (1, element as i128)))?;
        Some(resized(map, 0, total as i128 * extent(&self.map(of)?)))
    }

    fn map(&mut self, datatype: &Datatype) -> Option<Map> {
        use Constructor::*;
        self.spend(1)?;
        let constructor = datatype.constructor();
        let bytes = matches!(constructor, Hvector { .. } | Hindexed { .. } | HindexedBlock { .. });
        match *constructor {
            Named(named) => Some(match named.class() {
                Class::Pair(value, index) => {
                    Map::of(vec![(value, 0), (index, value.size().max(index.size()) as i128)]).pad()
                }
                _ => Map::of(vec![(named, 0)]),
            }),
            F90(kind) => Some(Map::of(vec![(kind.select()?, 0)])),
            Dup { ref of } => self.map(of),
            Contiguous { count, ref of } => self.blocks(of, false, [(count, 0)].into_iter()),
            Vector { count, length, stride, ref of }
            | Hvector { count, length, stride, ref of } => {
                self.blocks(of, bytes, (0..count).map(|i| (length, i as i128 * stride as i128)))
            }
            Indexed { ref blocks, ref of } | Hindexed { ref blocks, ref of } => {
                self.blocks(of, bytes, blocks.iter().map(|block| (block.0, block.1 as i128)))
            }
            IndexedBlock { length, ref displacements, ref of }
            | HindexedBlock { length, ref displacements, ref of } => {
                self.blocks(of, bytes, displacements.iter().map(|&at| (length, at as i128)))
            }
            Struct { ref fields } => fields
                .iter()
                .try_fold(Map::default(), |mut map, field| {
                    let block = (field.length, field.displacement as i128);
                    map.add(&self.blocks(&field.of, true, [block].into_iter())?, 0);
                    Some(map)
                })
                .map(Map::pad),
            Subarray { ref slabs, order, ref of } => {
                let sizes = slabs.iter().map(|slab| slab.size).enumerate().collect();
                self.array(of, sizes, order, |d, index| {
                    (slabs[d].start..slabs[d].start + slabs[d].subsize).contains(&index)
                })
            }
            Darray { mut rank, ref axes, order, ref of } => {
                let mut coordinates = vec![0; axes.len()];
                for (coordinate, axis) in coordinates.iter_mut().zip(axes).rev() {
                    (*coordinate, rank) = (rank % axis.processes, rank / axis.processes);
                }
                let sizes = axes.iter().map(|axis| axis.size).enumerate().collect();
                self.array(of, sizes, order, |d, index| owner(axes[d], index) == coordinates[d])
            }
            Resized { lb, extent, ref of } => Some(resized(self.map(of)?, lb as _, extent as _)),
        }
    }
}

fn owner(axis: Axis, index: usize) -> usize {
    match axis.distribution {
        Distribution::None => 0,
        Distribution::Block => index / axis.block.unwrap_or(axis.size.div_ceil(axis.processes)),
        Distribution::Cyclic => index / axis.block.unwrap_or(1) % axis.processes,
    }
}

fn merged(offsets: &[isize]) -> Vec<(isize, usize)> {
    offsets.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())).collect()
}

/// The signature of a flat structure with these elements.
fn signature(elements: &[(Predefined, isize)]) -> Signature {
    let fields: Vec<_> = elements.iter().map(|e| (1, 0, Datatype::predefined(e.0))).collect();
    Datatype::structure(&fields).unwrap().signature(1)
}

/// Bytes that differ from their neighbours at every small distance.
pub fn noise(len: usize, seed: u32) -> Vec<u8> {
    let byte = |i: u32| ((i ^ seed).wrapping_mul(2_654_435_761) >> 17) as u8;
    (0..len as u32).map(byte).collect()
}

/// Checks everything about `count` items, cutting their packed form every `chunk > 0` bytes.
/// Returns false, having checked less or nothing, if listing them takes more than `steps`.
pub fn check(datatype: &Datatype, count: usize, chunk: usize, steps: usize) -> bool {
    let Some(map) = Interpreter(steps).map(datatype) else { return false };
    assert_eq!((datatype.lb() as i128, datatype.ub() as i128), bounds(&map));
    let data: Entries = map.entries.iter().copied().filter(|entry| entry.0.size() > 0).collect();
    let true_lb = data.iter().map(|entry| entry.1).min().unwrap_or(0);
    let true_ub = data.iter().map(|entry| entry.1 + entry.0.size() as i128).max().unwrap_or(0);
    assert_eq!((datatype.true_lb() as i128, datatype.true_ub() as i128), (true_lb, true_ub));
    assert_eq!(datatype.size(), data.iter().map(|entry| entry.0.size()).sum());
    assert_eq!(datatype.elements(), data.len());
    if let Some(element) = datatype.element().filter(|e| !matches!(e.class(), Class::Pair(..))) {
        assert!(data.iter().all(|entry| entry.0 == element));
    }

    let Ok(footprint) = datatype.footprint(count) else { return false };
    let item = |i: usize| {
        let base = i as i128 * extent(&map);
        data.iter().map(move |entry| (entry.0, (entry.1 + base) as isize))
    };
    let elements: Vec<_> = (0..count).flat_map(item).collect();
    let offsets: Vec<_> = elements.iter().flat_map(|e| e.1..e.1 + e.0.size() as isize).collect();
    let lowest = offsets.iter().copied().min().unwrap_or(0);
    assert_eq!(footprint, lowest..offsets.iter().max().map_or(0, |highest| highest + 1));
    check_runs(datatype, count, chunk, &offsets);
    check_elements(datatype, count, chunk, &elements);
    if footprint.len() > 16 * steps || lowest == isize::MIN {
        return false;
    }
    let indices: Vec<_> = offsets.iter().map(|offset| (offset - lowest) as usize).collect();
    let memory = noise(footprint.len(), 1);
    check_transfers(datatype, count, chunk, -lowest, &memory, &indices);
    check_external32(datatype, count, -lowest, &memory, &elements);
    true
}

/// Checks what can be known of a type too large to list: that it survives being sent, and that
/// seeking to a few places agrees with walking there.
pub fn check_sparsely(datatype: &Datatype, step: usize) {
    let mut wire = Vec::new();
    datatype.encode(&mut wire);
    let copy = Datatype::decode(&wire).unwrap().0;
    assert_eq!((copy.lb(), copy.ub()), (datatype.lb(), datatype.ub()));
    assert_eq!(copy.signature(3), datatype.signature(3));
    assert_eq!(copy.preferred_chunk(), datatype.preferred_chunk());
    assert_eq!(datatype.elements_in(datatype.size()), Some(datatype.elements()));
    let size = datatype.size();
    for mut skip in [0, size / step, size.saturating_sub(step)] {
        for (offset, len) in datatype.runs(1, skip).take(5) {
            assert!(datatype.true_lb() <= offset && offset + len as isize <= datatype.true_ub());
            assert_eq!(copy.runs(1, skip + len - 1).next(), Some((offset + len as isize - 1, 1)));
            skip += len;
        }
    }
}

fn check_runs(datatype: &Datatype, count: usize, chunk: usize, offsets: &[isize]) {
    let runs = merged(offsets);
    let contiguous = (runs.len() <= 1).then(|| runs.first().map(|run| run.0));
    assert_eq!(
        datatype.contiguous_offset(count).map(|at| offsets.first().and(Some(at))),
        contiguous
    );
    for skip in [0, chunk.min(offsets.len()), offsets.len() / 2, offsets.len()] {
        assert_eq!(datatype.runs(count, skip).collect::<Vec<_>>(), merged(&offsets[skip..]));
    }
    assert_eq!(datatype.is_ascending(count), offsets.is_sorted_by(|a, b| a < b));
    let range = chunk.min(offsets.len() / 3)..offsets.len() - chunk.min(offsets.len() / 5);
    let listed = datatype.progressions(range.clone()).flat_map(|runs| {
        let starts = (0..runs.count as isize).map(move |i| runs.offset + i * runs.stride);
        starts.flat_map(move |start| start..start + runs.len as isize)
    });
    assert!(listed.eq(offsets[range].iter().copied()));
    if count > 0 {
        assert_eq!(datatype.run_count(), merged(&offsets[..datatype.size()]).len());
    }
}

fn check_elements(datatype: &Datatype, count: usize, cut: usize, all: &[(Predefined, isize)]) {
    assert_eq!(datatype.signature(count), signature(all));
    let cut = cut % (all.len() + 1);
    let bytes = all[..cut].iter().map(|element| element.0.size()).sum();
    assert_eq!(datatype.elements_in(bytes), Some(cut));
    assert_eq!(datatype.size_of_elements(cut), Some(bytes));
    assert_eq!(datatype.signature_of_prefix(bytes), signature(&all[..cut]));
    if all.get(cut).is_some_and(|next| next.0.size() > 1) {
        assert_eq!(datatype.elements_in(bytes + 1), None);
    }
}

fn check_transfers(
    datatype: &Datatype,
    count: usize,
    chunk: usize,
    origin: isize,
    memory: &[u8],
    indices: &[usize],
) {
    let expected: Vec<_> = indices.iter().map(|&index| memory[index]).collect();
    // Bytes that are selected twice get the same value twice, so their order does not matter.
    let blank = noise(memory.len(), 2);
    let mut restored = blank.clone();
    indices.iter().for_each(|&index| restored[index] = memory[index]);

    let mut source = Cursor::with_origin(datatype, count, memory, origin).unwrap();
    let target = || Cursor::with_origin(datatype, count, blank.clone(), origin).unwrap();
    for chunk in [chunk, expected.len().max(1)] {
        let (mut unpacked, mut copied) = (target(), target());
        // Backwards, so that writing past the end of a chunk spoils one that is finished.
        let mut packed = vec![0; expected.len()];
        for (i, part) in packed.chunks_mut(chunk).enumerate().rev() {
            source.seek(i * chunk);
            assert_eq!(source.pack(part), part.len());
            unpacked.seek(i * chunk);
            assert_eq!(unpacked.unpack(part), part.len());
        }
        assert!(packed == expected, "packing in chunks of {chunk}");
        assert!(unpacked.into_inner() == restored, "unpacking in chunks of {chunk}");
        source.seek(0);
        while copied.copy_from(&mut source, chunk) > 0 {}
        assert!(copied.into_inner() == restored, "copying in chunks of {chunk}");
    }
    source.seek(0);
    assert!(source.io_slices().flat_map(|slice| slice.to_vec()).eq(expected));
}

fn check_external32(
    datatype: &Datatype,
    count: usize,
    origin: isize,
    memory: &[u8],
    elements: &[(Predefined, isize)],
) {
    let external = Cursor::with_origin(datatype, count, memory, origin).unwrap();
    let external = external.to_external32().unwrap();
    let (mut rest, mut exact) = (&external[..], true);
    for &(basic, at) in elements {
        let native = &memory[(at + origin) as usize..][..basic.size()];
        let found = rest.split_off(..basic.external32_size()).unwrap();
        let converted = basic.name().contains("LONG_DOUBLE");
        exact &= !converted && found.len() == native.len();
        if !converted && cfg!(target_endian = "little") {
            let numbers = if basic.class() == Class::Complex { 2 } else { 1 };
            let numbers = native
                .chunks(native.len() / numbers)
                .flat_map(|number| number[..found.len() / numbers].iter().rev());
            assert!(numbers.eq(found), "{basic:?} in external32");
        }
    }
    assert!(rest.is_empty());
    let mut back = Cursor::with_origin(datatype, count, vec![0; memory.len()], origin).unwrap();
    assert_eq!(back.unpack_external32(&external), Ok(external.len()));
    if exact {
        assert!(back.to_external32().unwrap() == external);
    }
}
