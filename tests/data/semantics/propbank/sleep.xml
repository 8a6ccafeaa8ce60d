<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="sleep">
    <roleset id="sleep.01" name="be asleep">
      <aliases>
        <alias pos="v">sleep</alias>
      </aliases>
      <roles>
        <role descr="who is asleep" f="PPT" n="0">
          <rolelinks/>
        </role>
      </roles>
    </roleset>
  </predicate>
</frameset>
