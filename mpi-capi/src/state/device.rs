//! Picks the device.
#![allow(unused_variables)]

use std::sync::Arc;

use mpi_adi::*;

/// Has no transport, so it cannot be opened.
pub struct Chosen(());

pub fn open(_: Arc<dyn Bootstrap>, _: &Settings, _: mpi_core::ThreadLevel) -> Result<Chosen> {
    Err(error!(Other, "this build has no device"))
}

impl Device for Chosen {
    fn endpoint(&self) -> Endpoint {
        unreachable!()
    }
    fn job_size(&self) -> u32 {
        unreachable!()
    }
    fn host(&self, peer: Endpoint) -> HostId {
        unreachable!()
    }
    fn lanes(&self) -> usize {
        unreachable!()
    }
    fn is_crowded(&self) -> bool {
        unreachable!()
    }
    unsafe fn start_send(
        &self,
        to: Endpoint,
        envelope: Envelope,
        data: Buffer<'_>,
        mode: Mode,
    ) -> Option<Request> {
        unreachable!()
    }
    unsafe fn start_receive(
        &self,
        from: Option<Endpoint>,
        pattern: Pattern,
        into: Buffer<'_>,
    ) -> Request {
        unreachable!()
    }
    fn test(&self, request: Request) -> Poll {
        unreachable!()
    }
    fn peek(&self, request: Request) -> Poll {
        unreachable!()
    }
    fn cancel(&self, request: Request) {
        unreachable!()
    }
    fn release(&self, request: Request) {
        unreachable!()
    }
    fn probe(&self, pattern: Pattern) -> Option<Completion> {
        unreachable!()
    }
    fn claim(&self, pattern: Pattern) -> Option<(Claim, Completion)> {
        unreachable!()
    }
    unsafe fn start_receive_claimed(&self, claim: Claim, into: Buffer<'_>) -> Request {
        unreachable!()
    }
    fn progress(&self, context: ContextId) -> bool {
        unreachable!()
    }
    fn wait_until<T>(&self, context: ContextId, ready: impl FnMut() -> Option<T>) -> T {
        unreachable!()
    }
    fn wake(&self, peer: Endpoint) {
        unreachable!()
    }
    fn spawn(&self, task: Task<Self>) {
        unreachable!()
    }
    fn need_helper(&self) -> Result<()> {
        unreachable!()
    }
    fn serve(&self, service: Service, handler: Handler<Self>) {
        unreachable!()
    }
    unsafe fn send_active(
        &self,
        to: Endpoint,
        service: Service,
        envelope: Envelope,
        head: &[u8],
        body: Buffer<'_>,
    ) -> usize {
        unreachable!()
    }
    fn backlog(&self, to: Endpoint, context: ContextId) -> usize {
        unreachable!()
    }
    fn create_segment(&self, len: usize) -> Result<Segment> {
        unreachable!()
    }
    fn attach_segment(&self, id: SegmentId) -> Result<Segment> {
        unreachable!()
    }
    unsafe fn read_remote(&self, peer: Endpoint, local: &[Span], remote: &[Span]) -> bool {
        unreachable!()
    }
    unsafe fn write_remote(&self, peer: Endpoint, local: &[Span], remote: &[Span]) -> bool {
        unreachable!()
    }
    fn close(&self) {
        unreachable!()
    }
}
