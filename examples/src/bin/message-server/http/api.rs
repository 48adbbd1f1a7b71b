//! What each request does.

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use netcore_examples::packs;
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;
use tokio::time::timeout;

use super::PATIENCE;
use crate::name::Name;
use crate::post::{Body, Office, Post, Undeliverable};

pub struct Api {
    pub token: String,
    pub post: Post,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("send the header Authorization: Bearer, with the server's PUSH_TOKEN")]
    Unauthorized,
    #[error("the paths are /users/NAME/push, /rooms/ID/push and /rooms/ID/members/NAME")]
    NoSuchPath,
    #[error("this path takes {0}")]
    WrongMethod(&'static str),
    #[error("{}; in a path it is percent-encoded UTF-8", Name::RULE)]
    BadName,
    #[error("the body must be complete, and UTF-8")]
    BadBody,
    #[error("the body did not arrive in time")]
    SlowBody,
    #[error("the server is busy or stopping: try again")]
    Busy,
    #[error(transparent)]
    Undeliverable(#[from] Undeliverable),
}

impl Api {
    pub async fn answer(&self, request: Request<Incoming>) -> Response<String> {
        match self.route(request).await {
            Ok(None) => response(StatusCode::NO_CONTENT, &[], String::new()),
            Ok(Some(json)) => response(StatusCode::OK, &[(header::CONTENT_TYPE, "application/json")], json),
            Err(failure) => failure.into_response(),
        }
    }

    /// Returns the JSON to answer with, if there is any.
    async fn route(&self, request: Request<Incoming>) -> Result<Option<String>, Failure> {
        if !self.accepts(&request) {
            return Err(Failure::Unauthorized);
        }
        let (head, body) = request.into_parts();
        match (&head.uri.path().splitn(6, '/').collect::<Vec<_>>()[..], head.method) {
            (["", "users", user, "push"], Method::POST) => {
                let (user, body) = (name(user)?, content(body).await?);
                let id = self.ask(move |office| office.send(user, body)).await?;
                Ok(Some(format!("{{\"messageId\":{id}}}\n")))
            }
            (["", "rooms", room, "push"], Method::POST) => {
                let (room, body) = (name(room)?, content(body).await?);
                let count = self.ask(move |office| office.send_to_room(&room, body)).await?;
                Ok(Some(format!("{{\"connections\":{count}}}\n")))
            }
            (["", "rooms", room, "members", user], method @ (Method::PUT | Method::DELETE)) => {
                let (room, user) = (name(room)?, name(user)?);
                self.ask(move |office| office.set_member(&room, &user, method == Method::PUT)).await?;
                Ok(None)
            }
            (["", "users" | "rooms", _, "push"], _) => Err(Failure::WrongMethod("POST")),
            (["", "rooms", _, "members", _], _) => Err(Failure::WrongMethod("PUT, DELETE")),
            _ => Err(Failure::NoSuchPath),
        }
    }

    /// Whether the request carries the token.
    pub fn accepts(&self, request: &Request<Incoming>) -> bool {
        let authorization =
            request.headers().get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        authorization.split_at_checked("Bearer ".len()).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case(b"Bearer ")
                && bool::from(token.trim_ascii().ct_eq(self.token.as_bytes()))
        })
    }

    async fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Office) -> rusqlite::Result<Result<T, Undeliverable>> + Send + 'static,
    ) -> Result<T, Failure> {
        Ok(self.post.try_ask(job).await.ok_or(Failure::Busy)??)
    }
}

fn name(segment: &str) -> Result<Name, Failure> {
    percent_decode_str(segment).decode_utf8().ok().and_then(|text| Name::new(&text)).ok_or(Failure::BadName)
}

async fn content(body: Incoming) -> Result<Body, Failure> {
    if body.size_hint().lower() > packs::MAX_BODY as u64 {
        return Err(Undeliverable::TooLong.into());
    }
    let bytes = match timeout(PATIENCE, Limited::new(body, packs::MAX_BODY).collect()).await {
        Ok(Ok(collected)) => collected.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(Undeliverable::TooLong.into()),
        Ok(Err(_)) => return Err(Failure::BadBody),
        Err(_) => return Err(Failure::SlowBody),
    };
    let content = String::from_utf8(bytes.into()).map_err(|_| Failure::BadBody)?;
    Ok(Body { content: Some(content), ..Body::default() })
}

impl Failure {
    fn into_response(self) -> Response<String> {
        // The body may be unread, and only the back end may keep a connection.
        let mut headers =
            vec![(header::CONTENT_TYPE, "text/plain; charset=utf-8"), (header::CONNECTION, "close")];
        let status = match self {
            Self::Unauthorized => {
                headers.push((header::WWW_AUTHENTICATE, "Bearer"));
                StatusCode::UNAUTHORIZED
            }
            Self::WrongMethod(allowed) => {
                headers.push((header::ALLOW, allowed));
                StatusCode::METHOD_NOT_ALLOWED
            }
            Self::NoSuchPath | Self::Undeliverable(Undeliverable::NoSuchUser) => StatusCode::NOT_FOUND,
            Self::BadName | Self::BadBody => StatusCode::BAD_REQUEST,
            Self::SlowBody => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Undeliverable(Undeliverable::TooLong) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Undeliverable(Undeliverable::StoreFull) => StatusCode::INSUFFICIENT_STORAGE,
        };
        response(status, &headers, format!("{self}\n"))
    }
}

fn response(status: StatusCode, headers: &[(HeaderName, &'static str)], body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response
        .headers_mut()
        .extend(headers.iter().map(|(name, value)| (name.clone(), HeaderValue::from_static(value))));
    response
}
