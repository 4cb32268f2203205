//! Servers that hang up, trickle or ignore ranges.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use sandbar_payload::ErrorKind::{Cancelled, DigestMismatch, Download};
use sandbar_payload::{Pace, Shape};

use crate::fixtures::{Host, assert_fails, file, gzip, names, noise, tar, url_source};
use crate::server::{Server, ranged, reply};

fn archive() -> Vec<u8> {
    gzip(&tar(&[file("a", &noise(1, 300_000))]))
}

fn offsets(server: &Server) -> Vec<usize> {
    let offset = |range: &str| range.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap();
    server.seen().iter().map(|head| head.header("range").map_or(0, offset)).collect()
}

/// Cuts the first answer after 100,000 bytes, refuses the second, and then answers with `later`.
fn interrupted(later: fn(&crate::server::Head, &[u8]) -> Vec<u8>) -> (Host, Server) {
    let asked = AtomicUsize::new(0);
    let server = Server::plain(move |head| match asked.fetch_add(1, Ordering::SeqCst) {
        0 => ranged(head, &archive())[..100_000].to_vec(),
        1 => reply("502 Bad Gateway", b""),
        _ => later(head, &archive()),
    });
    let host = Host::new(Shape::Tree);
    assert_fails(host.stage(&[url_source(&server.url("/"), &archive())]), Download, "502");
    (host, server)
}

fn trickle(answer: Vec<u8>, at_once: usize, step: usize) -> Server {
    Server::raw(None, move |_, connection| {
        let pieces = [&answer[..at_once]].into_iter().chain(answer[at_once..].chunks(step));
        pieces
            .take_while(|piece| connection.write_all(piece).is_ok())
            .for_each(|_| thread::sleep(Duration::from_millis(25)));
    })
}

#[test]
fn a_file_arrives_though_each_connection_is_cut_after_a_third() {
    let third = archive().len() / 3;
    let server = Server::plain(move |head| ranged(head, &archive()).into_iter().take(third).collect());
    let host = Host::new(Shape::Tree);
    host.stage(&[url_source(&server.url("/"), &archive())]).unwrap();
    assert_eq!(host.listing(), [format!("a={}", noise(1, 300_000))]);
    assert_eq!(offsets(&server).len(), 4);
}

#[test]
fn the_next_try_goes_on_from_what_was_kept_with_or_without_ranges() {
    for later in [ranged, |_: &_, body: &_| reply("200 OK", body)] {
        let (host, server) = interrupted(later);
        host.stage(&[url_source(&server.url("/"), &archive())]).unwrap();
        assert!(matches!(offsets(&server)[..], [0, cut, again] if cut == again && cut > 99_000));
    }
}

#[test]
fn spoilt_remains_are_fetched_again_at_once() {
    for spoilt in [vec![0; 50_000], vec![1; 900_000]] {
        let (host, server) = interrupted(ranged);
        fs::write(host.downloads().join(&names(&host.downloads())[0]), &spoilt).unwrap();
        host.stage(&[url_source(&server.url("/"), &archive())]).unwrap();
        assert_eq!(offsets(&server)[2..], [spoilt.len(), 0]);
    }
}

#[test]
fn a_wrong_file_is_not_kept() {
    let (host, server) = interrupted(|head, body| ranged(head, &body.repeat(2)));
    assert_fails(host.stage(&[url_source(&server.url("/"), &archive())]), DigestMismatch, "correct the digest");
    assert!(!host.downloads().exists());
}

#[test]
fn a_range_that_starts_too_late_is_refused() {
    let (host, server) = interrupted(|_, body| reply("206 Partial\r\nContent-Range: bytes 200000-/999999", body));
    assert_fails(host.stage(&[url_source(&server.url("/"), &archive())]), Download, "206");
}

#[test]
fn a_trickle_is_given_up_and_a_steady_download_is_not() {
    let mut host = Host::new(Shape::Tree);
    host.limits.pace = Pace { stall: Duration::from_millis(300), ..Pace::default() };
    let answer = reply("200 OK", &archive());
    let body = trickle(answer.clone(), 200, 1);
    assert_fails(host.stage(&[url_source(&body.url("/"), &archive())]), Download, "less than 16 KiB a second");
    let headers = trickle(reply(&format!("200 OK\r\nFiller: {}", noise(1, 50_000)), b""), 0, 1);
    assert_fails(host.stage(&[url_source(&headers.url("/"), &archive())]), Download, "stopped answering");
    host.limits.pace = Pace { stall: Duration::from_secs(2), least_rate: 1000 };
    host.stage(&[url_source(&trickle(answer, 0, 2000).url("/"), &archive())]).unwrap();
}

#[test]
fn a_server_that_hangs_up_after_every_byte_is_given_up() {
    let server = Server::plain(|head| {
        let answer = ranged(head, &[1; 10_000]);
        answer[..=answer.iter().position(|byte| *byte == 1).unwrap()].to_vec()
    });
    assert_fails(Host::new(Shape::Tree).stage(&[url_source(&server.url("/"), b"")]), Download, "check the");
    assert!(server.seen().len() < 40);
}

#[test]
fn cancelling_does_not_wait_for_headers_and_hangs_up() {
    let (asked, hung_up) = (Arc::new(AtomicBool::new(false)), std::sync::mpsc::channel());
    let mut host = Host::new(Shape::Tree);
    host.limits.pace.stall = Duration::from_hours(1);
    let seen = asked.clone();
    host.cancelled = Box::new(move || seen.load(Ordering::SeqCst));
    let server = Server::raw(None, move |_, connection| {
        connection.write_all(b"HTTP/1.1 200 OK\r\nSlow: ").unwrap();
        asked.store(true, Ordering::SeqCst);
        drop(connection.read(&mut [0]));
        hung_up.0.send(()).unwrap();
    });
    assert_fails(host.stage(&[url_source(&server.url("/"), b"")]), Cancelled, "cancelled");
    hung_up.1.recv_timeout(Duration::from_mins(1)).unwrap();
}

#[test]
fn unpacking_begins_before_the_download_ends() {
    let host = Host::new(Shape::Tree);
    let archive = gzip(&tar(&[file("first", "x"), file("second", &noise(1, 900_000))]));
    let (first, answer) = (host.path("first"), reply("200 OK", &archive));
    let server = Server::raw(None, move |_, connection| {
        let (start, end) = answer.split_at(answer.len() - 1000);
        connection.write_all(start).unwrap();
        if (0..2000).inspect(|_| thread::sleep(Duration::from_millis(10))).any(|_| first.exists()) {
            connection.write_all(end).unwrap();
        }
    });
    host.stage(&[url_source(&server.url("/"), &archive)]).unwrap();
}
