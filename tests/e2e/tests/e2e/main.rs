//! The end-to-end tests. They are one program, since each costs a link: add a module here, one for each topic.

mod ab;
mod cache;
mod demo;
mod draws;
mod executors;
mod jobs;
mod manual;
mod pipelines;
mod plugins;
mod replay;
