//! bzip2 is cut into blocks by code of our own, so it is compared with what was packed.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use sandbar_payload::ErrorKind::ArchiveInvalid;
use sandbar_payload::Shape;

use crate::fixtures::{Host, assert_fails, bzip2, noise};
use crate::generated::config;

/// A disk image may hold any bytes.
fn unpacked(packed: &[u8]) -> Result<Vec<u8>, sandbar_payload::Error> {
    let host = Host::new(Shape::Sysext);
    host.unpack(packed).map(|()| fs::read(host.path("image.raw")).unwrap())
}

/// A block's header has a bit for each byte value that occurs in it, so the values can spell a mark there.
#[test]
fn a_mark_inside_a_block_is_not_taken_for_its_end() {
    for mark in [0x3141_5926_5359_u64, 0x1772_4538_5090] {
        let values: Vec<u8> = (0..48).filter(|bit| mark >> (47 - bit) & 1 == 1).map(|bit| 64 + bit).collect();
        // No value comes four times in a row, which would add a count.
        let content: Vec<u8> = values.iter().copied().cycle().take(350_000).collect();
        assert!(unpacked(&bzip2(&content)).unwrap() == content);
    }
}

#[test]
fn a_block_may_unpack_to_far_more_than_a_pipe_holds() {
    let content = [b"x".repeat(20 << 20), noise(1, 200_000).into()].concat();
    assert!(unpacked(&bzip2(&content)).unwrap() == content);
}

#[test]
fn a_stream_that_lacks_its_end_is_refused() {
    let packed = bzip2(noise(1, 250_000).as_bytes());
    for cut in [1, 4, 10, 11, packed.len() / 2, packed.len() - 4] {
        assert_fails(unpacked(&packed[..packed.len() - cut]), ArchiveInvalid, "damaged or cut short");
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn streams_of_any_lengths_give_their_content(lengths in vec(prop_oneof![0..9_usize, 0..330_000_usize], 0..4)) {
        let parts: Vec<_> = lengths.iter().chain(&[1]).map(|length| noise(*length as u64, *length)).collect();
        let packed: Vec<u8> = parts.iter().flat_map(|part| bzip2(part.as_bytes())).collect();
        prop_assert!(unpacked(&packed).unwrap() == parts.concat().as_bytes());
    }

    #[test]
    fn a_flipped_bit_never_gives_other_content(at in any::<Index>(), bit in 0..8_u8) {
        let content = noise(2, 220_000);
        let mut packed = bzip2(content.as_bytes());
        *at.get_mut(&mut packed[4..]) ^= 1_u8 << bit;
        prop_assert!(unpacked(&packed).ok().is_none_or(|bytes| bytes == content.as_bytes()));
    }
}

/// Runs, and bytes so rare that their codes are long, in a text that may repeat itself.
fn text() -> impl Strategy<Value = Vec<u8>> {
    let run = (prop_oneof![9 => 0..3_u8, 1 => any::<u8>()], prop_oneof![9 => 1..7_usize, 1 => 250..520_usize]);
    (vec(run, 1..600), 1..4_usize).prop_map(|(runs, times)| {
        // The first byte keeps it from looking like any kind of file.
        let once = [1].into_iter().chain(runs.into_iter().flat_map(|(byte, count)| [byte].repeat(count)));
        once.collect::<Vec<_>>().repeat(times)
    })
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn runs_and_repeats_come_back(content in text()) {
        prop_assert!(unpacked(&bzip2(&content)).unwrap() == content);
    }

    /// In a short stream, most bytes are the block's tables.
    #[test]
    fn damaged_tables_never_panic_or_give_other_content(content in text(), at in any::<Index>(), byte in any::<u8>()) {
        let mut packed = bzip2(&content);
        *at.get_mut(&mut packed[4..]) = byte;
        prop_assert!(unpacked(&packed).ok().is_none_or(|bytes| bytes == content));
    }
}

#[test]
fn a_full_block_of_a_real_program_comes_back() {
    let mut content = fs::read(std::env::current_exe().unwrap()).unwrap();
    content.truncate(2_000_000);
    let mut packed = Vec::new();
    std::io::copy(&mut ::bzip2::read::BzEncoder::new(&content[..], ::bzip2::Compression::best()), &mut packed).unwrap();
    assert!(unpacked(&packed).unwrap() == content);
}
