//! Plain HTTP through a proxy. ureq tunnels everything with CONNECT, which Squid and its kin allow to port 443 only.
//! So the request is addressed to the proxy, and the origin is put into its first line on the way out.

use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

#[derive(Debug)]
pub struct Forward {
    pub origin: String,
}

impl<In: Transport> Connector<In> for Forward {
    type Out = Forwarding<In>;

    fn connect(&self, _: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, ureq::Error> {
        Ok(chained.map(|inner| Forwarding { inner, origin: Some(self.origin.clone()) }))
    }
}

/// Carries one request.
#[derive(Debug)]
pub struct Forwarding<T> {
    inner: T,
    origin: Option<String>,
}

impl<T: Transport> Transport for Forwarding<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some(origin) = self.origin.take() else { return self.inner.transmit_output(amount, timeout) };
        let output = self.inner.buffers().output();
        let path = output[..amount].iter().position(|byte| *byte == b'/').ok_or(ureq::Error::ConnectionFailed)?;
        let request = [&output[..path], origin.as_bytes(), &output[path..amount]].concat();
        output.get_mut(..request.len()).ok_or(ureq::Error::ConnectionFailed)?.copy_from_slice(&request);
        self.inner.transmit_output(request.len(), timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
