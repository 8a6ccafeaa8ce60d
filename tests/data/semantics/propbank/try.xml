<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="try">
    <roleset id="try.01" name="make an effort">
      <aliases>
        <alias pos="v">try</alias>
      </aliases>
      <roles>
        <role descr="who makes the effort" f="PAG" n="0">
          <rolelinks/>
        </role>
        <role descr="its aim" f="PPT" n="1">
          <rolelinks/>
        </role>
      </roles>
    </roleset>
  </predicate>
</frameset>
