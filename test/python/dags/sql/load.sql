create table if not exists sales (day date, region text);
insert into sales values ('{{ ds }}', %(region)s);
