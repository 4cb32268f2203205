//! Signatures that cosign made with a key. The key alone proves the signer: no transparency log is asked.

use base64::prelude::{BASE64_STANDARD, Engine};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use p256::ecdsa::{Signature, VerifyingKey};
use p256::pkcs8::DecodePublicKey;
use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::content;
use crate::digest::Digest;
use crate::error::{Error, Result};

const STATEMENT: &str = "application/vnd.in-toto+json";
/// A statement with any other predicate is an attestation, which says nothing about trust in its subject.
const SIGNING: &str = "https://sigstore.dev/cosign/sign/v1";

pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub fn parse(pem: &str) -> Result<Self> {
        let body = pem.split_once("-----BEGIN PUBLIC KEY-----").and_then(|(_, rest)| rest.split("-----").next());
        let key = body.and_then(decode).and_then(|der| VerifyingKey::from_public_key_der(&der).ok());
        key.map(Self).ok_or_else(|| {
            Error::signature("publicKey is not an ECDSA P-256 key in PEM; paste cosign.pub as cosign wrote it")
        })
    }

    /// `file` is what `cosign sign-blob` wrote: a signature, or a bundle in either form.
    pub fn verify_blob(&self, sha256: &Digest, file: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(file);
        let text = text.trim_start_matches('\u{feff}');
        let bundle: Value = serde_json::from_str(text).unwrap_or_default();
        let encoded = bundle["base64Signature"].as_str().or(bundle["messageSignature"]["signature"].as_str());
        let Some(signature) = signature(encoded.unwrap_or(text)) else {
            let name = content::describe(file).map(|name| format!("{name}, ")).unwrap_or_default();
            return Err(Error::signature(format!(
                "signature.url serves {name}not a signature; publish what `cosign sign-blob --key` wrote"
            )));
        };
        if hex::decode(sha256.hex()).is_ok_and(|hash| self.0.verify_prehash(&hash, &signature).is_ok()) {
            return Ok(());
        }
        Err(Error::signature("the signature is not this key's for this file; check publicKey and signature.url"))
    }

    /// cosign 2's form: `payload` is a layer, and `signature` its annotation.
    pub(crate) fn signed_payload(&self, image: &Digest, payload: &[u8], signature: &str) -> bool {
        let claim: Value = serde_json::from_slice(&payload.to_ascii_lowercase()).unwrap_or_default();
        self.signed(payload, signature) && claim["critical"]["image"]["docker-manifest-digest"] == image.to_string()
    }

    /// cosign 3's form: a bundle with a DSSE envelope.
    pub(crate) fn signed_bundle(&self, image: &Digest, bundle: &[u8]) -> bool {
        let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        let payload = envelope["payload"].as_str().and_then(decode).unwrap_or_default();
        let prefix = format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len());
        let message = [prefix.as_bytes(), &payload].concat();
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let any = |list: &Value, test: &dyn Fn(&Value) -> bool| list.as_array().is_some_and(|it| it.iter().any(test));
        any(&envelope["signatures"], &|it| it["sig"].as_str().is_some_and(|sig| self.signed(&message, sig)))
            && statement["predicateType"] == SIGNING
            && any(&statement["subject"], &|subject| subject["digest"][image.algorithm()] == image.hex())
    }

    fn signed(&self, message: &[u8], encoded: &str) -> bool {
        signature(encoded).is_some_and(|it| self.0.verify_prehash(digest(&SHA256, message).as_ref(), &it).is_ok())
    }
}

fn signature(encoded: &str) -> Option<Signature> {
    Signature::from_der(&decode(encoded)?).ok()
}

fn decode(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.split_whitespace().collect::<String>()).ok()
}
