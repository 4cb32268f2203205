//! HTTP, TLS and proxies.

use std::fs;
use std::io::Write;
use std::time::Duration;

use rustls::{ServerConnection, Stream};
use sandbar_fetch::{digest_of, fetch_text};
use sandbar_payload::ErrorKind::{ArchiveTooLarge, DigestMismatch, Download};
use sandbar_payload::{Network, Shape};

use crate::fixtures::{Host, assert_fails, file, gzip, sha256, tar, url_source};
use crate::server::{Authority, Head, Server, redirect, reply};

fn archive() -> Vec<u8> {
    gzip(&tar(&[file("a", "x")]))
}

#[test]
fn redirects_are_followed_and_the_password_stays_with_its_origin() {
    let storage = Server::plain(|_| reply("200 OK", &archive()));
    let location = storage.url("/blob?signature=1");
    let front = Server::plain(move |head| redirect(if head.target() == "/v1/a" { "b" } else { &location }));
    let host = Host::new(Shape::Tree);
    host.stage(&[url_source(&format!("http://user:p%40ss@{}/v1/a", front.address), &archive())]).unwrap();
    assert_eq!(host.listing(), ["a=x"]);
    let second = &front.seen()[1];
    assert_eq!((second.target(), second.header("authorization")), ("/v1/b", Some("Basic dXNlcjpwQHNz")));
    assert_eq!(storage.seen()[0].header("authorization"), None);
}

#[test]
fn failures_name_the_source_without_secrets_and_do_not_vary() {
    let host = Host::new(Shape::Tree);
    for (answer, kind, text) in [
        (reply("404 Gone Fishing", b""), Download, "404 Not Found"),
        (reply("200 OK", &[1; 900])[..500].to_vec(), Download, "cut off"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n".to_vec(), Download, "cut off"),
        (Vec::new(), Download, "closed before any answer"),
        (b"SSH-2.0\r\n\r\n".to_vec(), Download, "no valid HTTP answer"),
        (redirect("/again"), Download, "more than 10 times"),
        (redirect("file:///payload"), Download, "no valid HTTP address"),
        (reply("200 OK", b"other"), DigestMismatch, "correct the digest"),
        (reply("200 OK", b"<html>"), DigestMismatch, "an HTML page"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n".to_vec(), ArchiveTooLarge, "limit of 4 GiB"),
    ] {
        let server = Server::plain(move |_| answer.clone());
        let source = [url_source(&format!("http://user:secret@{}/a.tgz?token=secret", server.address), &archive())];
        let message = assert_fails(host.stage(&source), kind, text);
        assert!(message.starts_with(&server.url("/a.tgz: ")) && !message.contains("secret"), "{message}");
        assert_eq!(host.stage(&source).unwrap_err().message, message);
    }
}

#[test]
fn an_endless_body_meets_the_limit() {
    let server = Server::raw(None, |_, connection| {
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        while connection.write_all(&[1; 4096]).is_ok() {}
    });
    let mut host = Host::new(Shape::Tree);
    host.limits.download_bytes = 1 << 20;
    assert_fails(host.stage(&[url_source(&server.url("/"), b"")]), ArchiveTooLarge, "limit of 1 MiB");
    assert_fails(fetch_text(&server.url("/"), &host.network), ArchiveTooLarge, "limit of 1 MiB");
}

#[test]
fn a_silent_server_is_given_up() {
    let mut host = Host::new(Shape::Tree);
    // Ample, or on a busy machine the bytes that do come would count as too slow.
    host.limits.pace.stall = Duration::from_secs(2);
    for sent in [0, 70] {
        let server = Server::raw(None, move |_, connection| {
            connection.write_all(&reply("200 OK", &archive())[..sent]).unwrap();
            // Returns when the client hangs up.
            drop(connection.read(&mut [0]));
        });
        assert_fails(host.stage(&[url_source(&server.url("/"), &archive())]), Download, "stopped answering");
    }
}

#[test]
fn the_host_that_fails_is_named_without_its_query() {
    let storage = Server::plain(|head| match head.target() {
        "/cut?signature=secret" => reply("200 OK", &[1; 900])[..500].to_vec(),
        "/closed?signature=secret" => Vec::new(),
        _ => reply("403 Forbidden", b""),
    });
    let base = storage.url("");
    let front = Server::plain(move |head| redirect(&format!("{base}{}?signature=secret", head.target())));
    let mut host = Host::new(Shape::Tree);
    for path in ["/cut", "/closed", "/denied"] {
        let named = format!("{}: redirected to {}: the ", front.url(path), storage.address);
        assert!(!assert_fails(host.stage(&[url_source(&front.url(path), b"")]), Download, &named).contains("secret"));
    }
    let proxy = Server::plain(|_| Vec::new());
    host.network.proxy.https = Some(format!("http://user:secret@{}", proxy.address));
    let named = format!("through the proxy {}: ", proxy.address);
    assert!(!assert_fails(host.stage(&[url_source("https://files.test/a", b"")]), Download, &named).contains("secret"));
}

#[test]
fn retry_after_is_passed_on_within_an_hour() {
    let host = Host::new(Shape::Tree);
    for (status, seconds) in [
        ("429 Too Many Requests\r\nRetry-After: 120", Some(120)),
        ("503 Busy\r\nRetry-After: 999999999", Some(3600)),
        ("503 Busy\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: Sun, 06 Nov 1994 08:51:07 GMT", Some(90)),
        ("503 Busy\r\nRetry-After: Sun, 06 Nov 1994 08:51:07 GMT", None),
        ("429 Too Many Requests\r\nRetry-After: soon", None),
    ] {
        let server = Server::plain(move |_| reply(status, b""));
        for source in [url_source(&server.url("/"), b""), server.image(&sha256(b""))] {
            assert_eq!(host.stage(&[source]).unwrap_err().retry_after, seconds.map(Duration::from_secs), "{status}");
        }
    }
}

#[test]
fn the_plugin_learns_of_a_missing_file_and_pins_no_page() {
    let server = Server::plain(|head| match head.target() {
        "/page" => reply("200 OK", b"<html>"),
        "/file" => reply("200 OK", &archive()),
        path => reply(&path[1..], b""),
    });
    let digest = |path| digest_of(&server.url(path), &Network::default());
    assert_eq!(digest("/file"), Ok(sha256(&archive())));
    assert_fails(digest("/page"), Download, "an HTML page");
    assert_eq!(["/404", "/410", "/500"].map(|path| digest(path).unwrap_err().not_found), [true, true, false]);
}

#[test]
fn a_private_ca_is_trusted_only_through_the_bundle() {
    let authority = Authority::new();
    let server = Server::tls(&authority, |_| reply("200 OK", "\u{feff}text".as_bytes()));
    let url = format!("https://{}/", server.address);
    let host = Host::new(Shape::Tree);
    let bundle = host.root.path().join("ca.pem");
    let network = Network { ca_bundles: vec![bundle.clone()], ..Network::default() };
    assert_fails(fetch_text(&url, &network), Download, "unknown authority");
    fs::write(&bundle, "not a certificate").unwrap();
    assert_fails(fetch_text(&url, &network), Download, "holds no PEM certificate");
    let pem = fs::read_to_string(authority.bundle()).unwrap();
    fs::write(&bundle, format!("\u{feff}# ours\n{pem}").replace('\n', "\r\n  ")).unwrap();
    assert_eq!(fetch_text(&url, &network).unwrap(), "text");
}

#[test]
fn only_pinned_content_may_leave_tls() {
    let authority = Authority::new();
    let storage = Server::plain(|_| reply("200 OK", &archive()));
    let location = storage.url("/");
    let front = Server::tls(&authority, move |_| redirect(&location));
    let url = format!("https://{}/", front.address);
    let mut host = Host::new(Shape::Tree);
    host.network.ca_bundles.push(authority.bundle());
    host.stage(&[url_source(&url, &archive())]).unwrap();
    assert_fails(digest_of(&url, &host.network), Download, "from https to http");
}

#[test]
fn a_proxy_forwards_http_and_tunnels_https() {
    let authority = Authority::new();
    let config = authority.config.clone();
    // It answers for the origin itself, so files.test is never looked up.
    let proxy = Server::raw(None, move |head, connection| {
        if !head.0.starts_with("CONNECT") {
            return connection.write_all(&redirect("https://files.test/b")).unwrap();
        }
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let (mut session, mut socket) = (ServerConnection::new(config.clone()).unwrap(), connection);
        let mut tunnel = Stream::new(&mut session, &mut socket);
        assert_eq!(Head::read(&mut tunnel).unwrap().header("proxy-authorization"), None);
        tunnel.write_all(&reply("200 OK", &archive())).unwrap();
    });
    let mut host = Host::new(Shape::Tree);
    host.network.ca_bundles.push(authority.bundle());
    host.network.proxy.http = Some(format!("user:p%40ss@{}", proxy.address));
    host.network.proxy.https = Some(format!("http://user:p%40ss@{}/", proxy.address));
    let source = [url_source("http://files.test/a?b", &archive())];
    host.stage(&source).unwrap();
    let seen = proxy.seen();
    assert_eq!(seen.iter().map(Head::target).collect::<Vec<_>>(), ["http://files.test/a?b", "files.test:443"]);
    assert_eq!(seen[0].header("host"), Some("files.test"));
    assert!(seen.iter().all(|head| head.header("proxy-authorization") == Some("Basic dXNlcjpwQHNz")));

    host.network.proxy.http = Some(format!("socks5://user:secret@{}", proxy.address));
    assert!(!assert_fails(host.stage(&source), Download, "is not usable").contains("secret"));
    assert!(!format!("{:?}", host.network).contains("secret@"));
}
