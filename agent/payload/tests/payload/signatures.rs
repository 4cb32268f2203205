//! cosign's forms, as its specifications have them, signed by openssl.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbar_payload::ErrorKind::{Download, Signature};
use sandbar_payload::{BlobSignature, Error, Shape, Source};
use serde_json::json;
use tempfile::TempDir;

use crate::fixtures::{Host, assert_fails, file, sha256, sha512, tar};
use crate::images::{Registry, one_file};
use crate::server::{Server, reply};

const SIGNING: &str = "https://sigstore.dev/cosign/sign/v1";

struct Key(TempDir);

impl Key {
    fn new(curve: &str) -> Self {
        let key = Self(TempDir::new().unwrap());
        key.openssl(&format!("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:{curve} -out key"));
        key
    }

    fn openssl(&self, arguments: &str) -> Vec<u8> {
        let output = Command::new("openssl").current_dir(&self.0).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    fn public(&self) -> String {
        String::from_utf8(self.openssl("pkey -in key -pubout")).unwrap()
    }

    fn sign(&self, message: &[u8]) -> String {
        fs::write(self.0.path().join("message"), message).unwrap();
        BASE64_STANDARD.encode(self.openssl("dgst -sha256 -sign key message"))
    }
}

/// Puts signatures that each name `claimed` under the tag of `image`.
fn sign_by_tag(registry: &mut Registry, image: &str, claimed: &str, keys: &[&Key]) {
    let payload = json!({"critical": {"image": {"Docker-manifest-digest": claimed}}}).to_string();
    let digest = registry.add("blobs", payload.as_bytes());
    let layer = |key: &&Key| {
        json!({
            "mediaType": "application/vnd.dev.cosign.simplesigning.v1+json", "digest": digest,
            "annotations": {"dev.cosignproject.cosign/signature": key.sign(payload.as_bytes())},
        })
    };
    let manifest = json!({"layers": keys.iter().map(layer).collect::<Vec<_>>()});
    registry.content.insert(format!("manifests/{}.sig", image.replace(':', "-")), manifest.to_string().into());
}

fn sign_by_bundle(registry: &mut Registry, listed_at: String, claimed: &str, predicate: &str, key: &Key) {
    let subject = json!({"digest": {"sha256": claimed.strip_prefix("sha256:")}});
    let statement = json!({"subject": [subject], "predicateType": predicate}).to_string();
    let signature =
        key.sign(format!("DSSEv1 28 application/vnd.in-toto+json {} {statement}", statement.len()).as_bytes());
    let bundle =
        json!({"dsseEnvelope": {"payload": BASE64_STANDARD.encode(statement), "signatures": [{"sig": signature}]}});
    let kind = "application/vnd.dev.sigstore.bundle.v0.3+json";
    let layer = json!({"mediaType": kind, "digest": registry.add("blobs", bundle.to_string().as_bytes())});
    let signed = json!({"artifactType": kind, "digest": registry.manifest(&json!({"layers": [layer]}))});
    let other = json!({"artifactType": "application/spdx+json", "digest": sha256(b"absent")});
    registry.content.insert(listed_at, json!({"manifests": [other, signed]}).to_string().into());
}

fn stage_image(key: &Key, sign: impl Fn(&mut Registry, &str)) -> Result<(), Error> {
    let (mut registry, image) = one_file();
    let layers = registry.content.keys().filter(|path| registry.content[*path].starts_with(b"\x1f\x8b")).cloned();
    let layer = layers.last().unwrap();
    sign(&mut registry, &image);
    let server = registry.serve();
    let source =
        Source::Image { reference: format!("{}/team/kata@{image}", server.address), public_key: Some(key.public()) };
    let outcome = Host::new(Shape::Tree).stage(&[source]);
    assert_eq!(server.seen().iter().any(|head| head.target().ends_with(&layer)), outcome.is_ok());
    outcome
}

#[test]
fn an_image_needs_this_keys_signature_of_this_digest_before_a_layer_is_fetched() {
    let (ours, other) = (Key::new("P-256"), Key::new("P-256"));
    let elsewhere = sha256(b"another image");
    assert_fails(stage_image(&ours, |_, _| {}), Signature, "has no cosign signature");

    stage_image(&ours, |registry, image| sign_by_tag(registry, image, image, &[&other, &ours, &other])).unwrap();
    assert_fails(stage_image(&ours, |it, image| sign_by_tag(it, image, image, &[&other])), Signature, "this key's");
    assert_fails(stage_image(&ours, |it, image| sign_by_tag(it, image, &elsewhere, &[&ours])), Signature, "this key's");

    let places: [fn(&str) -> String; 2] =
        [|image| format!("referrers/{image}"), |image| format!("manifests/{}", image.replace(':', "-"))];
    for place in places {
        let bundle = |claimed: Option<&str>, predicate, key| {
            stage_image(&ours, |it, image| sign_by_bundle(it, place(image), claimed.unwrap_or(image), predicate, key))
        };
        bundle(None, SIGNING, &ours).unwrap();
        assert_fails(bundle(None, SIGNING, &other), Signature, "this key's");
        assert_fails(bundle(Some(&elsewhere), SIGNING, &ours), Signature, "this key's");
        assert_fails(bundle(None, "https://spdx.dev/Document", &ours), Signature, "this key's");
    }
    assert_fails(stage_image(&Key::new("P-384"), |_, _| {}), Signature, "not an ECDSA P-256 key");
}

#[test]
fn a_registry_that_fails_is_not_taken_for_a_missing_signature() {
    let (registry, image) = one_file();
    let server = Server::plain(move |head| {
        if head.target().contains("sha256-") { reply("503 Service Unavailable", b"") } else { registry.answer(head) }
    });
    let reference = format!("{}/team/kata@{image}", server.address);
    let source = Source::Image { reference, public_key: Some(Key::new("P-256").public()) };
    assert_fails(Host::new(Shape::Tree).stage(&[source]), Download, "its signature: the server answered 503");
}

#[test]
fn a_file_needs_this_keys_signature_in_any_form_and_with_either_digest() {
    let (ours, other, host) = (Key::new("P-256"), Key::new("P-256"), Host::new(Shape::Tree));
    let archive = tar(&[file("a", "x")]);
    host.put("payload", &archive);
    let public_key = format!("\u{feff}# ours\n{}", ours.public()).replace('\n', "\r\n  ");
    for digest in [sha256(&archive), sha512(&archive)] {
        let stage = |signature: String| {
            let server = Server::plain(move |_| reply("200 OK", signature.as_bytes()));
            let signature = Some(BlobSignature { public_key: public_key.clone(), url: server.url("/a.sig") });
            host.stage(&[Source::Url { url: "file:///payload".into(), digest: digest.clone(), file: None, signature }])
        };
        let good = ours.sign(&archive);
        stage(format!("{good}\r\n")).unwrap();
        stage(json!({"base64Signature": good}).to_string()).unwrap();
        stage(json!({"messageSignature": {"signature": good}}).to_string()).unwrap();
        assert_fails(stage(other.sign(&archive)), Signature, "not this key's");
        assert_fails(stage(ours.sign(b"another file")), Signature, "not this key's");
        assert_fails(stage("<html>".into()), Signature, "an HTML page, not a signature");
    }
}
